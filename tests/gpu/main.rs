//! Tests that need a GPU. Run them with `--ignored --test-threads 1`; with no GPU they fail.

mod bad_day;
mod bandwidth;
mod chase;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod copy;
mod health;
mod lists;
mod map;
mod neighbours;
mod own_kernels;
mod primitives;
mod small_kernels;
mod transform;

use warpscope::gpu::{Gpu, Info, Ptx};

/// The first GPU, opened once with each module that it can run.
fn each_module() -> impl Iterator<Item = Gpu> {
    let info = Info::query(0).unwrap();
    let capability = info.capability;
    assert!(Ptx::ALL[0].capability() <= capability, "this GPU runs no module");
    let runnable = Ptx::ALL.into_iter().filter(move |ptx| ptx.capability() <= capability);
    runnable.map(move |ptx| Gpu::with_ptx(info.clone(), Some(ptx)).unwrap())
}
