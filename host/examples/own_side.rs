//! Keeps nearly all of L2's size in L2, by giving each SM only data from its own side.

use warpscope::analysis::median;
use warpscope::gpu::{Gpu, ShareReader};
use warpscope::probes::sides::Sides;
use warpscope::units::{Bytes, MIB};

fn main() -> warpscope::Result<()> {
    let gpu = Gpu::open(0)?;
    let bytes = (gpu.info().l2 * 96 / 100).next_multiple_of(MIB);
    let mut reader = ShareReader::new(&gpu, bytes)?;

    let sides = Sides::find(&gpu)?;
    assert_eq!(sides.chunk(), ShareReader::CHUNK, "this kernel reads chunks of 4 KiB");
    let chunk_sides = sides.of_chunks(reader.buffer())?;

    let contiguous = reader.time_contiguous(chunk_sides.len(), 5)?;
    let own_side = reader.time_by_side(&chunk_sides, |sm| sides.of_sm(sm).unwrap(), 5)?;
    println!("{} read again and again", Bytes(bytes));
    println!("contiguous shares: {:.0} GB/s", median(&contiguous));
    println!("own side only:     {:.0} GB/s", median(&own_side));
    Ok(())
}
