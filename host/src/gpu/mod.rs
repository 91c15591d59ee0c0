//! The GPU, through cust. Every call into the driver is in this module.

mod bandwidth;
mod buffer;
mod calls;
mod chase;
mod company;
mod constant;
mod declarations;
mod driver;
mod environment;
mod health;
mod info;
mod kernel;
mod kernels;
mod list;
mod module;
mod nvml;
mod peer;
mod ptx;
mod relay;
mod repeated;
mod room;
mod scrubber;
mod streams;
mod survey;
mod texture;
mod timer;
mod transform;
mod waits;

use std::sync::{Arc, Mutex, OnceLock};

pub use bandwidth::{
    Affinity, Copier, CopyPlan, Engine, Operation, Place, Ring, Rows, ShareReader, Streamer, Sweep, Table,
    Timing, Transfer,
};
pub use buffer::Buffer;
pub use chase::Chaser;
pub(crate) use company::{Noise, Reach, Sieve};
pub use constant::ConstantReader;
use cust::context::CurrentContext;
use cust::stream::{Stream, StreamFlags};
use driver::During;
pub use environment::Environment;
pub use health::{Calculator, MemoryFaults, MemoryTest, Record, SmScore, Work, XidWatch};
pub use info::{Info, devices};
pub use kernel::{Grid, Kernel, Resources, Shape};
use kernels::Kernels;
pub use kernels_gpu::device::{Address, Entry};
pub use module::Module;
use peer::Context;
pub use ptx::Ptx;
pub(crate) use scrubber::Scrubber;
pub use timer::Timer;
pub(crate) use transform::Stage;
pub use transform::{AnyVertices, DeviceVertices, Launch, Pipeline, Transformer, Variant};
pub use waits::{Signal, Wait};

use crate::Result;

/// One GPU and our kernels, each compiled at its first use. Clones share it, and its one stream.
///
/// Using it makes its context the calling thread's current one. The driver resets that context when
/// its last user lets go, so keep a `Gpu` for as long as any cust stream or buffer that was made in it.
#[derive(Clone, Debug)]
pub struct Gpu(Arc<Inner>, Option<Arc<Fork>>);

/// A stream that a handle uses in place of the GPU's first.
#[derive(Debug)]
struct Fork {
    stream: Stream,
    /// Keeps the context until the stream is gone.
    _parent: Gpu,
}

#[derive(Debug)]
struct Inner {
    info: Info,
    ptx: Ptx,
    kernels: Kernels,
    stream: Stream,
    /// The clock in MHz after the first warm-up.
    warm_clock: OnceLock<f64>,
    room: room::Room,
    company: Mutex<company::Company>,
    // Last, so that it outlives what was made in it.
    context: Context,
}

impl Gpu {
    /// Opens the GPU with this index, with the newest module that it can run.
    pub fn open(index: u32) -> Result<Self> {
        Self::with_ptx(Info::query(index)?, None)
    }

    /// Opens a GPU with a chosen module, or with the newest that it can run.
    pub fn with_ptx(info: Info, ptx: Option<Ptx>) -> Result<Self> {
        let ptx = Ptx::choose(info.capability, ptx)?;
        Self::load(Context::primary(&info)?, info, ptx)
    }

    /// Sets up `context`, which is the current one.
    fn load(context: Context, info: Info, ptx: Ptx) -> Result<Self> {
        // cust makes every stream a blocking one, so plain copies wait for what is queued here.
        let stream = Stream::new(StreamFlags::DEFAULT, None).during("create a stream")?;
        let inner = Inner {
            info,
            ptx,
            kernels: Kernels::new(ptx),
            stream,
            warm_clock: OnceLock::new(),
            room: room::Room::default(),
            company: Mutex::default(),
            context,
        };
        let gpu = Self(Arc::new(inner), None);
        // A driver that can compile none of the kernels says so here.
        gpu.kernel(&kernels_gpu::harness::SURVEY)?;
        Ok(gpu)
    }

    /// What the driver says about it.
    pub fn info(&self) -> &Info {
        &self.0.info
    }

    /// The module that is loaded.
    pub fn ptx(&self) -> Ptx {
        self.0.ptx
    }

    /// Waits for everything that is queued.
    pub fn synchronize(&self) -> Result<()> {
        self.stream()?.synchronize().during("finish the queued work")
    }

    /// Waits for every stream, since any may be using memory that is about to be freed. An error has
    /// reached, or will reach, whoever queued the work.
    fn wait_for_streams(&self) {
        if self.bind().is_ok() {
            _ = CurrentContext::synchronize();
        }
    }

    /// Makes this the calling thread's GPU, which every driver call needs.
    fn bind(&self) -> Result<()> {
        self.0.context.bind()
    }

    fn stream(&self) -> Result<&Stream> {
        let stream = self.1.as_ref().map_or(&self.0.stream, |fork| &fork.stream);
        streams::note(stream);
        self.bind().map(|()| stream)
    }

    /// The same GPU with another stream, whose work can run beside this one's.
    fn fork(&self) -> Result<Self> {
        self.bind()?;
        let stream = Stream::new(StreamFlags::DEFAULT, None).during("create a stream")?;
        Ok(Self(self.0.clone(), Some(Arc::new(Fork { stream, _parent: self.clone() }))))
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // The fields free themselves in the current context. If that fails, nothing can be done.
        _ = self.context.bind();
    }
}
