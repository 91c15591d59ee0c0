//! Vertices in NumPy's .npy files.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use glam::{DVec4, Vec4};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use rayon::prelude::*;

use super::{Vertex, allocate, scalar};
use crate::error::require;
use crate::{Error, Result};

/// Vertices that are read at a time.
const CHUNK: usize = 1 << 14;
/// How a zip archive starts, which is what a .npz file is.
const ZIP_START: &[u8] = b"PK";

/// The vertices of a file, in the file's own precision.
#[derive(Clone, Debug, PartialEq)]
pub enum Vertices {
    /// From float32.
    F32(Vec<Vec4>),
    /// From float64.
    F64(Vec<DVec4>),
}

impl Vertices {
    /// The vertices as float32, rounded to the nearest. A part that would become infinite is refused.
    pub(crate) fn into_f32(self) -> Result<Vec<Vec4>> {
        let wide = match self {
            Self::F32(vertices) => return Ok(vertices),
            Self::F64(vertices) => vertices,
        };
        let overflows = |part: &f64| part.is_finite() && (*part as f32).is_infinite();
        let parts: &[f64] = bytemuck::cast_slice(&wide);
        match parts.par_iter().position_first(overflows) {
            Some(place) => Err(Error::Input(format!(
                "vertex {} holds {:e}, which is too large for an f32",
                place / 4,
                parts[place]
            ))),
            None => converted(&wide, DVec4::as_vec4),
        }
    }

    /// The vertices as float64, which holds every float32 exactly.
    pub(crate) fn into_f64(self) -> Result<Vec<DVec4>> {
        match self {
            Self::F32(narrow) => converted(&narrow, Vec4::as_dvec4),
            Self::F64(vertices) => Ok(vertices),
        }
    }

    /// Writes them as an N×4 array.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        match self {
            Self::F32(vertices) => write(vertices, out),
            Self::F64(vertices) => write(vertices, out),
        }
    }
}

fn converted<A: Vertex, B: Vertex>(vertices: &[A], convert: impl Fn(A) -> B + Sync) -> Result<Vec<B>> {
    let mut converted = allocate(vertices.len() as u64)?;
    converted.par_iter_mut().zip(vertices).for_each(|(to, from)| *to = convert(*from));
    Ok(converted)
}

/// Reads an N×4 array, or an N×3 one with w = 1, of float32 or float64 in any order.
pub fn read(path: &Path) -> Result<Vertices> {
    let parsed = File::open(path).map_err(unreadable).and_then(parse);
    parsed.map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))
}

/// Writes an N×4 array.
pub fn write<V: Vertex>(vertices: &[V], out: impl Write) -> io::Result<()> {
    let options = WriteOptions::<V::Scalar>::new().default_dtype().shape(&[vertices.len() as u64, 4]);
    let mut writer = options.writer(BufWriter::with_capacity(1 << 20, out)).begin_nd()?;
    writer.extend(bytemuck::cast_slice(vertices).iter().copied())?;
    writer.finish()
}

fn parse(mut file: File) -> Result<Vertices> {
    // The file may be a pipe, which cannot be read twice.
    let mut start = Vec::new();
    Read::take(&mut file, ZIP_START.len() as u64).read_to_end(&mut start).map_err(unreadable)?;
    require!(
        start != ZIP_START,
        "it is a .npz archive, not a .npy file: take one array out with numpy.load, and save it with numpy.save"
    );
    let header = NpyHeader::from_reader(start.as_slice().chain(&mut file))
        .map_err(|error| Error::Input(format!("it is not one array as numpy.save writes it ({error})")))?;
    match header.dtype() {
        DType::Plain(plain) if plain.type_char() == TypeChar::Float && plain.size_field() == 4 => {
            vertices(&header, plain.endianness(), file).map(Vertices::F32)
        }
        DType::Plain(plain) if plain.type_char() == TypeChar::Float && plain.size_field() == 8 => {
            vertices(&header, plain.endianness(), file).map(Vertices::F64)
        }
        other => Err(Error::Input(format!(
            "its type is {}, but vertices are float32 or float64: convert it with astype",
            type_name(&other)
        ))),
    }
}

/// Reads what follows the header. npyz would take a scalar at a time, which is several times slower.
fn vertices<V: Vertex>(header: &NpyHeader, endianness: Endianness, mut file: File) -> Result<Vec<V>> {
    let &[rows, columns @ (3 | 4)] = header.shape() else {
        return Err(Error::Input(format!(
            "its shape is {}, but vertices are (N, 4) or (N, 3)",
            tuple(header.shape())
        )));
    };
    let size = rows.saturating_mul(columns * size_of::<V::Scalar>() as u64);
    if file.metadata().is_ok_and(|file| file.is_file() && file.len() < size) {
        return Err(unreadable(ErrorKind::UnexpectedEof.into()));
    }
    let (mut vertices, columns) = (allocate::<V>(rows)?, columns as usize);
    // The file goes over the vertices once with all their parts, or once for each part.
    let width = if header.order() == Order::C { columns } else { 1 };
    let mut buffer = vec![scalar::<V>(0.0); CHUNK * width];
    for first in (0..columns).step_by(width) {
        for chunk in bytemuck::cast_slice_mut::<V, [V::Scalar; 4]>(&mut vertices).chunks_mut(CHUNK) {
            let values = &mut buffer[..chunk.len() * width];
            file.read_exact(bytemuck::cast_slice_mut(values)).map_err(unreadable)?;
            if endianness != Endianness::of_machine() {
                values.iter_mut().for_each(|value| bytemuck::bytes_of_mut(value).reverse());
            }
            for (parts, values) in chunk.iter_mut().zip(values.chunks_exact(width)) {
                // With three columns, w stays 1.
                parts[3] = scalar::<V>(1.0);
                parts[first..].iter_mut().zip(values).for_each(|(part, value)| *part = *value);
            }
        }
    }
    require!(
        file.read(&mut [0]).map_err(unreadable)? == 0,
        "more follows its first array: save one array to a file"
    );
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read_back(bytes: &[u8]) -> Result<Vertices> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    fn saved(vertices: &[Vec4]) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(vertices, &mut bytes).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn any_layout_of_any_length_gives_the_same_vertices(rows in 0..3 * CHUNK, columns in 3..=4usize, fortran: bool, big: bool) {
            let part = |row: usize, column: usize| if column < columns { (4 * row + column) as f32 } else { 1.0 };
            let dtype = DType::Plain(if big { ">f4" } else { "<f4" }.parse().unwrap());
            let (order, mut bytes) = (if fortran { Order::Fortran } else { Order::C }, Vec::new());
            let options = WriteOptions::new().dtype(dtype).order(order).shape(&[rows as u64, columns as u64]);
            let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
            let stored = |at| if fortran { part(at % rows, at / rows) } else { part(at / columns, at % columns) };
            writer.extend((0..rows * columns).map(stored)).and_then(|()| writer.finish()).unwrap();
            let expected = (0..rows).map(|row| Vec4::from([0, 1, 2, 3].map(|column| part(row, column))));
            prop_assert!(read_back(&bytes).unwrap() == Vertices::F32(expected.collect()));
        }

        #[test]
        fn a_file_of_any_other_length_is_refused(length in 0..300usize) {
            let mut bytes = saved(&[Vec4::X; 5]);
            prop_assume!(length != bytes.len());
            bytes.resize(length, 0);
            prop_assert!(matches!(read_back(&bytes), Err(Error::Input(_))));
        }

        #[test]
        fn a_changed_byte_of_the_header_is_refused_or_changes_no_count(place in 0..128usize, byte: u8) {
            let mut bytes = saved(&[Vec4::X; 5]);
            bytes[place] = byte;
            match read_back(&bytes) {
                Ok(read) => prop_assert!(matches!(read, Vertices::F32(vertices) if vertices.len() == 5)),
                Err(error) => prop_assert!(matches!(error, Error::Input(_))),
            }
        }
    }
}
