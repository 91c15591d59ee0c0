//! The GPU as a small library. Every line of inline PTX is here, and nothing else knows the back end.

pub mod atomic;
pub mod clock;
#[cfg(target_feature = "sm_90")]
pub mod cluster;
#[cfg(feature = "filler")]
pub mod filler;
pub mod load;
pub mod quad;
pub mod reduce;
pub mod shared;
pub mod stream;
pub mod thread;
pub mod warp;

// Loops keep the shape that they were written in. ptxas would unroll the timed ones its own way.
core::arch::global_asm!(".pragma \"nounroll\";");

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap ends the launch with an error that the host sees.
    unsafe { core::arch::nvptx::trap() }
}

/// Reads a special register such as `%smid`.
macro_rules! special_register {
    ($class:ident, $instruction:literal, $($option:ident),*) => {{
        let value;
        // SAFETY: reading a special register changes nothing.
        unsafe { core::arch::asm!($instruction, out($class) value, options($($option),*)) };
        value
    }};
}
use special_register;
