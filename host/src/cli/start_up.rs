//! Shortens what the driver adds to a map, in a way that only a whole process can.

use std::env;

/// The driver's variable for the queues of a context. It makes eight for kernels and eight for copies.
const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

/// Each pair of queues takes 10 ms to make and to destroy, and the map times one stream at a time.
///
/// # Safety
/// No other thread has started.
#[allow(unsafe_code)]
pub unsafe fn ask_for_few_queues() {
    if env::var_os(QUEUES).is_none() {
        // SAFETY: nothing else is reading the environment.
        unsafe { env::set_var(QUEUES, "2") };
    }
}
