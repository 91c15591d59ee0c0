//! The transform: its benchmark, and its runs on vertices that the host holds.

use std::path::Path;

use glam::{DMat4, DVec4, Vec4};

use super::{DeviceChoice, Target, asked};
use crate::Result;
use crate::probes::Progress;
use crate::probes::transform::{self, Precision, Request, finite_matrix};
use crate::report::Report;
use crate::transform::npy::{self, Vertices};
use crate::transform::{Vertex, allocate};

/// What a transform of the host's vertices gave, once the CPU has checked it.
#[derive(Clone, Debug)]
pub struct Transformed {
    /// The minimum and the speed, in a run for each device.
    pub report: Report,
    /// The products, if they were stored.
    pub products: Option<Vertices>,
}

impl Target {
    /// Times the transform of random vertices in each device's own memory, beside a plain copy.
    pub fn transform(&self, request: &Request, progress: Progress) -> Result<Report> {
        request.validate()?;
        if self.device == DeviceChoice::Cpu {
            return Ok(asked("transform")(Report::new(vec![transform::on_cpu(request, progress)?])));
        }
        self.on_gpus(progress, |gpu, run| transform::on_gpu(gpu, request, run, progress))
            .map(asked("transform"))
    }

    /// Transforms the request's random vertices once, from the host's memory. Its launch and its
    /// samples, which are the benchmark's, play no part.
    pub fn transform_random(&self, request: &Request) -> Result<Transformed> {
        match request.precision {
            Precision::F32 => self.on_random(request, Vertices::F32),
            Precision::F64 => self.on_random(request, Vertices::F64),
        }
    }

    /// Transforms the vertices of a .npy file, in `precision` or else the file's own, by the matrix
    /// with these `rows` or else the identity.
    pub fn transform_file(
        &self,
        path: &Path,
        precision: Option<Precision>,
        rows: Option<[f64; 16]>,
        stores: bool,
    ) -> Result<Transformed> {
        let rows = rows.unwrap_or(DMat4::IDENTITY.to_cols_array());
        match (npy::read(path)?, precision) {
            (input @ Vertices::F32(_), None) | (input, Some(Precision::F32)) => {
                self.on_vertices(finite_matrix::<Vec4>(rows)?, &input.into_f32()?, stores, Vertices::F32)
            }
            (input, _) => {
                self.on_vertices(finite_matrix::<DVec4>(rows)?, &input.into_f64()?, stores, Vertices::F64)
            }
        }
    }

    fn on_random<V: Vertex>(&self, request: &Request, wrap: fn(Vec<V>) -> Vertices) -> Result<Transformed> {
        let workload = request.workload::<V>()?;
        self.on_vertices(workload.matrix, &workload.vertices()?, request.stores, wrap)
    }

    fn on_vertices<V: Vertex>(
        &self,
        matrix: V::Matrix,
        input: &[V],
        stores: bool,
        wrap: fn(Vec<V>) -> Vertices,
    ) -> Result<Transformed> {
        let gpus = if self.device == DeviceChoice::Cpu { Vec::new() } else { self.open_gpus()? };
        let mut products = stores.then(|| allocate(input.len() as u64)).transpose()?;
        let runs = transform::on_data(&gpus, matrix, input, products.as_deref_mut())?;
        Ok(Transformed { report: asked("transform once")(Report::new(runs)), products: products.map(wrap) })
    }
}
