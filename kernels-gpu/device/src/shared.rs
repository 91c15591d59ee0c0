//! Shared memory, which Rust has no words for. Each block has its own, and it starts with any contents.
//!
//! [`shared_array!`](crate::shared_array) declares up to 48 KiB for a kernel. For more, or for a size
//! that the launch chooses, there is [`dynamic_shared_mem`].

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::pieces::{load, store};

#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

/// Declares an array in shared memory, and gives its [`Shared`] address.
///
/// Each place in the source is one array, however often it runs. The type and the length may name
/// what the module has, but not what is local to the function.
///
/// ```
/// use warpscope_device::{Address, kernel, shared_array, thread};
///
/// kernel! {
///     /// Launch one block of 256 threads.
///     REVERSE = fn reverse(values: Address<f32>) {
///         let (staged, me) = (shared_array![f32; 256], thread::thread_idx_x());
///         staged.write(me, values.read(me.into()));
///         thread::sync_threads();
///         values.write(me.into(), staged.read(255 - me));
///     }
/// }
/// ```
#[macro_export]
#[cfg_attr(target_arch = "nvptx64", allow_internal_unstable(asm_experimental_arch))]
macro_rules! shared_array {
    ($type:ty; $len:expr) => {{
        // Declared in a function's own PTX, the array would be copied whenever LLVM copies that code.
        #[allow(unused_imports, dead_code)]
        mod declaration {
            use super::*;

            const SHARED_ARRAY_BYTES: usize = ::core::mem::size_of::<[$type; ($len) as usize]>();
            const SHARED_ARRAY_ID: u64 =
                $crate::private::id(concat!(module_path!(), ":", line!(), ":", column!()));

            #[cfg(target_arch = "nvptx64")]
            ::core::arch::global_asm!(
                ".shared .align {} .b8 shared_{}[{}];",
                const $crate::private::alignment::<$type>(),
                const SHARED_ARRAY_ID,
                const SHARED_ARRAY_BYTES,
            );

            #[inline(always)]
            pub fn shared_array_start() -> u32 {
                #[cfg(target_arch = "nvptx64")]
                // SAFETY: taking an address changes nothing.
                unsafe {
                    let address;
                    ::core::arch::asm!("mov.u32 {}, shared_{};", out(reg32) address, const SHARED_ARRAY_ID, options(pure, nomem, nostack));
                    address
                }
                #[cfg(not(target_arch = "nvptx64"))]
                $crate::private::needs_a_gpu()
            }
        }
        $crate::private::shared::<$type>(declaration::shared_array_start())
    }};
}

/// Where an array of `T` is in the block's shared memory.
#[derive(Debug)]
pub struct Shared<T>(u32, PhantomData<T>);

impl<T> Shared<T> {
    #[inline(always)]
    pub(crate) const fn new(address: u32) -> Self {
        Self(address, PhantomData)
    }

    /// The address in the shared window, as a number.
    #[inline(always)]
    pub const fn get(self) -> u32 {
        self.0
    }

    /// The address `count` elements further on.
    #[inline(always)]
    pub const fn skip(self, count: u32) -> Self {
        Self::new(self.0 + count * size_of::<T>() as u32)
    }

    /// The same address, as that of another type.
    #[inline(always)]
    pub const fn cast<U>(self) -> Shared<U> {
        Shared::new(self.0)
    }

    /// The address as a pointer. It has no address space, so following it may be a generic access.
    #[inline(always)]
    pub fn ptr(self) -> *mut T {
        to_pointer(self.0)
    }
}

impl<T: Pod> Shared<T> {
    /// Element `index`.
    ///
    /// # Safety
    /// The array is aligned and has that element. If another thread writes it, a barrier comes between.
    #[inline(always)]
    pub unsafe fn read(self, index: u32) -> T {
        // SAFETY: the caller vouches for the element.
        unsafe { load!("ld.shared", reg32 u32, self.skip(index).0) }
    }

    /// Sets element `index`.
    ///
    /// # Safety
    /// The array is aligned and has that element. If another thread uses it, a barrier comes between.
    #[inline(always)]
    pub unsafe fn write(self, index: u32, value: T) {
        // SAFETY: the caller vouches for the element.
        unsafe { store!("st.shared", reg32 u32, self.skip(index).0, value) }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

/// The bytes that the launch asked for, which start at a multiple of 16. Every call gives the same ones.
///
/// ```
/// use warpscope_device::{Address, kernel, shared, thread};
///
/// kernel! {
///     /// Launch one block, with 4 bytes of dynamic shared memory for each thread.
///     ROTATE = fn rotate(values: Address<u32>) {
///         let (staged, me) = (shared::dynamic_shared_mem::<u32>(), thread::thread_idx_x());
///         staged.write(me, values.read(me.into()));
///         thread::sync_threads();
///         values.write(me.into(), staged.read(me.checked_sub(1).unwrap_or(thread::block_dim_x() - 1)));
///     }
/// }
/// ```
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> Shared<T> {
    Shared::new(dynamic())
}

/// The address, in the shared window, of the bytes that the launch asked for.
#[inline(always)]
pub fn dynamic() -> u32 {
    let address;
    // SAFETY: taking an address changes nothing.
    unsafe { ptx!("mov.u32 {}, dynamic_shared;", out(reg32) address, options(pure, nomem, nostack)) };
    address
}

/// A pointer that plain Rust can follow, to an address in the shared window.
#[inline(always)]
pub fn to_pointer<T>(address: u32) -> *mut T {
    let pointer;
    // SAFETY: converting an address changes nothing.
    unsafe {
        ptx!("cvta.shared.u64 {}, {};", out(reg64) pointer, in(reg64) u64::from(address), options(pure, nomem, nostack));
    }
    pointer
}

/// Stores `value` if `enabled`. Either way there is no branch, and the thread waits for `value`.
///
/// # Safety
/// `address` is an aligned address in the shared window that no other thread uses.
#[inline(always)]
pub unsafe fn store_if(enabled: bool, address: u32, value: u32) {
    // SAFETY: the caller vouches for `address`.
    unsafe {
        ptx!(
            "{{ .reg .pred on;",
            "setp.ne.u32 on, {}, 0;",
            "@on st.volatile.shared.u32 [{}], {}; }}",
            in(reg32) u32::from(enabled),
            in(reg32) address,
            in(reg32) value,
            options(nostack),
        );
    }
}
