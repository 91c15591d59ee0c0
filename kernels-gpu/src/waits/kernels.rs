//! The bodies of the kernels that take turns. Each trusts its parameters to be as their types document.

use super::{BLOCK_BARRIERS, STEP_WORDS, WAIT_LIMIT, WaitParams, Waited, token};
use crate::Address;
use crate::device::{Shared, atomic, clock, shared, signal, thread};

/// How long a block sleeps between two looks at the queue, in nanoseconds. It keeps L2 nearly idle.
const NAP: u32 = 1000;

/// The cycles that `work` takes. With fewer than 64 bits of them, ptxas may read the clock by a slower way.
#[inline(always)]
fn window(work: impl FnOnce()) -> u64 {
    let start = clock::cycles();
    work();
    clock::cycles().wrapping_sub(start)
}

/// Waits for the turn of a team, which is a block or a cluster, and runs its laps.
///
/// Every thread of the team calls it, and one of them leads. `sync` is the team's barrier. `step` returns its
/// window's cycles and the token that arrived. A ticket waits only for teams that are already running, so
/// the grid need not be resident together.
#[inline(always)]
unsafe fn in_turn(
    params: WaitParams,
    (team, leads): (u32, bool),
    sync: impl Fn(),
    mut step: impl FnMut(u32) -> (u64, u32),
) {
    let [tickets, served] = [0, 1].map(|word| params.queue.cast::<u32>().skip(word));
    // SAFETY: the queue is changed only atomically, and each team has a record of its own.
    unsafe {
        let had_turn = leads && {
            let ticket = atomic::fetch_add(tickets, 1);
            clock::wait_until(WAIT_LIMIT, || {
                thread::nanosleep(NAP);
                signal::peek(served) >= ticket
            })
        };
        sync();
        let (mut cycles, mut tokens, mut empty_window) = (0, 0u32, 0);
        for _ in 0..params.laps {
            cycles = 0;
            for place in 0..params.steps {
                let (time, arrived) = step(place);
                (cycles, tokens) = (cycles + time, tokens.wrapping_add(arrived));
            }
            thread::consume(tokens);
            empty_window = window(|| ());
        }
        sync();
        if leads {
            atomic::add(served, 1);
            let (sm, had_turn) = (thread::sm_id(), had_turn.into());
            params
                .waited
                .write(team.into(), Waited { cycles, empty_window, tokens, sm, had_turn, unused: 0 });
        }
    }
}

/// The same for a block of one thread.
#[inline(always)]
unsafe fn alone(params: WaitParams, step: impl FnMut(u32) -> (u64, u32)) {
    // SAFETY: the caller vouches for the parameters.
    unsafe { in_turn(params, (thread::block_idx_x(), true), || (), step) }
}

/// A step's word, once its address and the mailbox's are in registers, so that no window pays for them.
#[inline(always)]
fn word_of(params: WaitParams, step: u32) -> Address<u32> {
    let word = params.words.skip((step * STEP_WORDS).into());
    thread::consume((word.get() >> 32) as u32 ^ word.get() as u32 ^ mailbox().get());
    word
}

/// Where a token arrives. A copy fills 16 bytes there.
#[inline(always)]
fn mailbox() -> Shared<u32> {
    shared::dynamic_shared_mem()
}

#[cfg(target_feature = "sm_80")]
#[inline(always)]
pub unsafe fn async_copy(params: WaitParams) {
    use crate::device::async_copy;
    // SAFETY: each step's 16 bytes are aligned, and its copy has ended before the mailbox is read.
    unsafe {
        alone(params, |step| {
            let source = word_of(params, step).cast::<u128>();
            let time = window(|| {
                async_copy::start(mailbox().cast(), source);
                async_copy::commit();
                async_copy::wait::<0>();
            });
            (time, mailbox().read(0))
        });
    }
}

#[cfg(feature = "bulk")]
#[inline(always)]
pub unsafe fn bulk_copy(params: WaitParams) {
    use crate::device::bulk::{self, Barrier};
    let (barrier, mut phase, mut landed) = (Barrier::at(mailbox().skip(4).cast()), 0, true);
    // SAFETY: as for `async_copy`. The barrier is behind the mailbox, and each copy is one of its phases.
    unsafe {
        barrier.init(1);
        alone(params, |step| {
            if !landed {
                return (0, 0);
            }
            let source = word_of(params, step);
            let time = window(|| {
                bulk::load(mailbox(), source, 4, barrier);
                landed = barrier.wait(phase, WAIT_LIMIT);
            });
            phase += 1;
            (time, mailbox().read(0))
        });
    }
}

#[inline(always)]
pub unsafe fn fence(params: WaitParams) {
    // SAFETY: the word is this step's, and every block stores the same there.
    unsafe {
        alone(params, |step| {
            let word = word_of(params, step);
            let time = window(|| {
                word.write(0, token(step));
                thread::device_fence();
            });
            (time, token(step))
        });
    }
}

/// A step in which a thread that `sends` leaves a token, and `N` barriers come before `receive` fetches it.
#[inline(always)]
unsafe fn across_barriers<const N: u32>(
    step: u32,
    sends: bool,
    sync: impl Fn(),
    receive: impl Fn() -> u32,
) -> (u64, u32) {
    // This one ends the last step's reads.
    sync();
    // SAFETY: one thread sends, and there is a barrier on each side of its store.
    unsafe { shared::store_if(sends, mailbox().get(), token(step)) };
    // A warp reads the clock before it has passed the barrier that it has just arrived at. With one before
    // each of the two reads, the window holds N whole barriers all the same.
    sync();
    (window(|| (0..N).for_each(|_| sync())), receive())
}

#[inline(always)]
pub unsafe fn block_barrier(params: WaitParams) {
    let me = thread::thread_idx_x();
    let sends = me + 1 == thread::block_dim_x();
    // SAFETY: every thread takes every step.
    unsafe {
        in_turn(params, (thread::block_idx_x(), me == 0), thread::sync_threads, |step| {
            across_barriers::<BLOCK_BARRIERS>(step, sends, thread::sync_threads, || mailbox().read(0))
        });
    }
}

#[cfg(feature = "clusters")]
#[inline(always)]
pub unsafe fn cluster_barrier(params: WaitParams) {
    use crate::device::cluster;
    use crate::device::load::{Load, Remote};
    let (is_first, rank) = (thread::thread_idx_x() == 0, cluster::rank());
    // SAFETY: every thread takes every step, and both blocks stay until the barrier after the last.
    unsafe {
        let receive = || Remote.load(cluster::map_shared(mailbox().get(), 1).into());
        in_turn(params, (thread::block_idx_x() / 2, is_first && rank == 0), cluster::sync, |step| {
            across_barriers::<{ super::CLUSTER_BARRIERS }>(
                step,
                is_first && rank == 1,
                cluster::sync,
                receive,
            )
        });
    }
}
