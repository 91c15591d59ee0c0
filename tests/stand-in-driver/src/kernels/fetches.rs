//! The kernels that fetch from a table, at DRAM's rate from `STAND_IN_RATES`.
//!
//! That rate needs [`FILLING`] bytes in flight on each SM, and DRAM fetches [`FETCH`] bytes at least.

use std::ffi::c_void;

use kernels_gpu::bandwidth::rows::{GATHER, RowParams};
use kernels_gpu::bandwidth::staged::{BulkParams, READ_BULK, sampled_word};
use kernels_gpu::bandwidth::{DEEP, READ_WATCHED, ReadParams, pattern};

use super::{at, span};
use crate::{numbers, sms};

const FILLING: f64 = 20480.0;
const FETCH: f64 = 64.0;

/// Runs the kernel of this name and returns its microseconds, if it is one of these and has a rate.
///
/// # Safety
/// `params` points to that kernel's parameters, whose addresses are the host's.
pub unsafe fn run(name: &str, blocks: u32, threads: u32, params: *const c_void) -> Option<f64> {
    let dram = f64::from(*numbers("STAND_IN_RATES", "").first()?);
    let time = |quads: u64, share: f64| 16.0 * quads as f64 / (dram * share.min(1.0)) / 1e3;
    let tile = threads * DEEP;
    // SAFETY: the caller vouches for the parameters.
    unsafe {
        let add_up = |ReadParams { source, sums, tiles, .. }, place: &dyn Fn(u32) -> u32| {
            let quads = (0..tiles.count * tile).map(|index| pattern::sum(*at(source, place(index))));
            let total = quads.fold(0, u32::wrapping_add).wrapping_mul(tiles.visits / tiles.count);
            *at(sums, 0) = total.wrapping_add(*at(sums, 0));
            u64::from(tile) * u64::from(tiles.visits)
        };
        if name == GATHER.name {
            let RowParams { sweep, picks } = *params.cast();
            Some(time(
                add_up(sweep, &|index| picks.quad(index) as u32),
                f64::from(16 << picks.row_bits) / FETCH,
            ))
        } else if name == READ_WATCHED.name {
            let read: ReadParams = *params.cast();
            for (block, sm) in (0..blocks).zip(sms().into_iter().cycle()) {
                *at(read.spans, block) = span(sm, 1);
            }
            let in_flight = f64::from(16 * tile * blocks) / sms().len() as f64;
            Some(time(add_up(read, &|index| index), in_flight / FILLING))
        } else if name == READ_BULK.name {
            let BulkParams { source, sums, tiles, tile_quads, depth } = *params.cast();
            let word =
                |tile| *at(source.cast::<u32>(), 4 * tile * tile_quads + sampled_word(tile, tile_quads));
            *at(sums, 0) = (0..tiles).map(word).fold(*at(sums, 0), u32::wrapping_add);
            Some(time(u64::from(tiles * tile_quads), f64::from(16 * tile_quads * depth) / FILLING))
        } else {
            None
        }
    }
}
