//! Vertices in NumPy's .npy files.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::Path;

use glam::{DVec4, Vec4};
use npyz::{DType, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder};

use super::{Vertex, allocate, scalar};
use crate::error::require;
use crate::{Error, Result};

/// The vertices of a file, in the file's own precision.
#[derive(Clone, Debug, PartialEq)]
pub enum Vertices {
    /// From float32.
    F32(Vec<Vec4>),
    /// From float64.
    F64(Vec<DVec4>),
}

/// Reads an N×4 array, or an N×3 one with w = 1, of float32 or float64 in any order.
pub fn read(path: &Path) -> Result<Vertices> {
    let parsed = File::open(path).map_err(unreadable).and_then(|file| parse(BufReader::new(file)));
    parsed.map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))
}

/// Writes an N×4 array.
pub fn write<V: Vertex>(vertices: &[V], out: impl Write) -> io::Result<()> {
    let options = WriteOptions::<V::Scalar>::new().default_dtype().shape(&[vertices.len() as u64, 4]);
    let mut writer = options.writer(out).begin_nd()?;
    writer.extend(bytemuck::cast_slice(vertices).iter().copied())?;
    writer.finish()
}

fn parse(reader: impl Read) -> Result<Vertices> {
    let file = NpyFile::new(reader)
        .map_err(|error| Error::Input(format!("it is not one array as numpy.save writes it ({error})")))?;
    match file.dtype() {
        DType::Plain(plain) if plain.type_char() == TypeChar::Float && plain.size_field() == 4 => {
            vertices(file).map(Vertices::F32)
        }
        DType::Plain(plain) if plain.type_char() == TypeChar::Float && plain.size_field() == 8 => {
            vertices(file).map(Vertices::F64)
        }
        other => Err(Error::Input(format!(
            "its type is {}, but vertices are float32 or float64: convert it with astype",
            type_name(&other)
        ))),
    }
}

fn vertices<V: Vertex>(file: NpyFile<impl Read>) -> Result<Vec<V>> {
    let (shape, order) = (file.shape().to_vec(), file.order());
    require!(
        matches!(shape[..], [_, 3 | 4]),
        "its shape is {}, but vertices are (N, 4) or (N, 3)",
        tuple(&shape)
    );
    let mut vertices = allocate::<V>(shape[0])?;
    let (rows, columns) = (vertices.len(), shape[1] as usize);
    let parts: &mut [[V::Scalar; 4]] = bytemuck::cast_slice_mut(&mut vertices);

    let mut values = file.data::<V::Scalar>().map_err(|error| Error::Input(error.to_string()))?;
    let mut take = |row: usize, column: usize| {
        let value = values.next().unwrap_or_else(|| Err(ErrorKind::UnexpectedEof.into()));
        value.map(|value| parts[row][column] = value)
    };
    match order {
        Order::C => (0..rows).try_for_each(|row| (0..columns).try_for_each(|column| take(row, column))),
        Order::Fortran => (0..columns).try_for_each(|column| (0..rows).try_for_each(|row| take(row, column))),
    }
    .map_err(unreadable)?;
    if columns == 3 {
        parts.iter_mut().for_each(|vertex| vertex[3] = scalar::<V>(1.0));
    }
    Ok(vertices)
}

fn unreadable(error: io::Error) -> Error {
    Error::Input(match error.kind() {
        ErrorKind::UnexpectedEof => "it is cut short of the shape in its header".into(),
        _ => error.to_string(),
    })
}

/// A shape as NumPy prints it.
fn tuple(shape: &[u64]) -> String {
    let lengths: Vec<_> = shape.iter().map(u64::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

/// A type as the header has it, after NumPy's name if it is a number.
fn type_name(dtype: &DType) -> String {
    let DType::Plain(plain) = dtype else { return format!("the record {}", dtype.descr()) };
    let kind = match plain.type_char() {
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Float => "float",
        TypeChar::Complex => "complex",
        _ => return dtype.descr(),
    };
    format!("{kind}{} ({})", plain.size_field().saturating_mul(8), dtype.descr())
}
