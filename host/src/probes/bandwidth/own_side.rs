//! What it gains to give each SM only data from its own side of L2.

use super::{Bench, summarise};
use crate::gpu::ShareReader;
use crate::probes::sides::Sides;
use crate::report::{Series, Unit};
use crate::units::{Bytes, MIB};
use crate::{Error, Result};

/// The working sets, in hundredths of L2: from one that fits however it is read to one that never does.
const SIZES: [u64; 8] = [32, 48, 64, 80, 88, 96, 112, 128];

impl Bench<'_> {
    /// Each SM reads its own share of a working set again and again.
    pub(super) fn by_side(&mut self) -> Result<Series> {
        let sides = Sides::find(self.gpu)?;
        if sides.chunk() < ShareReader::CHUNK {
            let chunk = Bytes(sides.chunk());
            return Err(Error::Unsupported(format!(
                "this GPU's sides take turns every {chunk}, which is too often"
            )));
        }
        let sizes = SIZES.map(|percent| (self.gpu.info().l2 * percent / 100).next_multiple_of(MIB));
        let mut reader = ShareReader::new(self.gpu, sizes[SIZES.len() - 1].max(2 * MIB))?;
        let parts = (sides.chunk() / ShareReader::CHUNK) as usize;
        let chunk_sides = sides.of_chunks(reader.buffer())?;
        let chunk_sides: Vec<usize> =
            chunk_sides.into_iter().flat_map(|side| std::iter::repeat_n(side, parts)).collect();
        let row = |bytes: u64| {
            let chunks = (bytes / ShareReader::CHUNK) as usize;
            let contiguous = reader.time_contiguous(chunks, self.samples)?;
            let own = reader.time_by_side(
                &chunk_sides[..chunks],
                |sm| sides.of_sm(sm).unwrap_or(0),
                self.samples,
            )?;
            let center =
                |rates: &[f64]| summarise(rates, self.gpu.info()).map(|rates| rates.center(self.center));
            Ok([bytes as f64, center(&own)?, center(&contiguous)?])
        };
        let rows = sizes.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        let rate = Unit::GigabytesPerSecond;
        let columns = [("working set", Unit::Bytes), ("own side", rate), ("contiguous", rate)];
        Ok(Series::new("Rereads of a working set, by how it is shared out", columns, rows))
    }
}
