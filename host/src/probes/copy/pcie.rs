//! The PCIe link to the host: what it has trained to, and what that allows.

use crate::catalogue::link;
use crate::gpu::Info;
use crate::report::{Answer, Run};

/// Records the link's generation and width. Call it straight after copies, since an idle link slows down.
pub fn record(gpu: &Info, run: &mut Run) {
    for (id, answer) in [(link::GENERATION, gpu.pcie_generation()), (link::WIDTH, gpu.pcie_width())] {
        run.record(id, answer.map(|value| Answer::queried(value.into())));
    }
}

/// The GB/s that the run's link signals each way, before the packets' headers take their share.
pub fn signalling_rate(run: &Run) -> Option<f64> {
    // Gigatransfers a second in a lane, and the share of them that the encoding leaves.
    let (transfers, efficiency) = match run.value(link::GENERATION)? as u32 {
        1 => (2.5, 8.0 / 10.0),
        2 => (5.0, 8.0 / 10.0),
        3 => (8.0, 128.0 / 130.0),
        4 => (16.0, 128.0 / 130.0),
        5 => (32.0, 128.0 / 130.0),
        6 => (64.0, 242.0 / 256.0),
        _ => return None,
    };
    Some(transfers * efficiency * run.value(link::WIDTH)? / 8.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_those_of_the_standard() {
        let rate = |generation, width| {
            let mut run = Run::default();
            run.record(link::GENERATION, Answer::queried(generation));
            run.record(link::WIDTH, Answer::queried(width));
            signalling_rate(&run).map(|rate| (rate * 100.0).round() / 100.0)
        };
        let rates = [rate(1.0, 16.0), rate(3.0, 8.0), rate(5.0, 16.0), rate(9.0, 16.0)];
        assert_eq!(rates, [Some(4.0), Some(7.88), Some(63.02), None]);
    }
}
