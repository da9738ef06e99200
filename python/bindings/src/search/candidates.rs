//! Candidates as NumPy arrays, which the user may keep or change.

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE, PY_ARRAY_API, npy_intp};
use numpy::{
    Element, PyArrayDescr, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PySlice;
use steadfit::search::Layout;

use crate::shutdown::parked_at_exit;

/// Turns a search's genes into what the user sees.
pub trait Decoder: Sync {
    type Gene: Copy + Sync;
    type Item: Element + Copy + Default + Into<f64>;

    /// The items of one candidate.
    fn items(&self) -> usize;

    fn decode(&self, genes: &[Self::Gene], items: &mut [Self::Item]);
}

/// This many reals a candidate.
pub struct Reals(pub usize);

impl Decoder for Reals {
    type Gene = f64;
    type Item = f64;

    fn items(&self) -> usize {
        self.0
    }

    fn decode(&self, genes: &[f64], items: &mut [f64]) {
        items.copy_from_slice(genes);
    }
}

impl Decoder for Layout {
    type Gene = u64;
    type Item = bool;

    fn items(&self) -> usize {
        self.bits()
    }

    fn decode(&self, genes: &[u64], items: &mut [bool]) {
        self.unpack(genes, items);
    }
}

/// Hands out arrays. It uses the last one again if nobody could tell, since a new array costs a
/// third as much as a cheap objective does.
pub struct Arrays<'py, D: Decoder> {
    py: Python<'py>,
    dtype: Bound<'py, PyArrayDescr>,
    last: Option<Bound<'py, PyArrayDyn<D::Item>>>,
}

impl<'py, D: Decoder> Arrays<'py, D> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, dtype: numpy::dtype::<D::Item>(py), last: None }
    }

    /// `PyArray::zeros` would panic where this raises MemoryError.
    #[allow(unsafe_code)]
    fn zeros(&self, shape: &[usize]) -> PyResult<Bound<'py, PyArrayDyn<D::Item>>> {
        let (axes, lengths) = (shape.len() as _, shape.as_ptr().cast::<npy_intp>().cast_mut());
        let dtype = self.dtype.clone().into_dtype_ptr();
        // SAFETY: NumPy only reads the lengths, and takes over `dtype`. It gives a new reference
        // to an array of that type, or null with an exception set. It may let go of the GIL.
        parked_at_exit(|| unsafe {
            let array = PY_ARRAY_API.PyArray_Zeros(self.py, axes, lengths, dtype, 0);
            Ok(Bound::from_owned_ptr_or_err(self.py, array)?.cast_into_unchecked())
        })
    }

    #[allow(unsafe_code)]
    pub fn filled(
        &mut self,
        decoder: &D,
        genes: &[D::Gene],
        shape: &[usize],
    ) -> PyResult<Bound<'py, PyAny>> {
        self.last.take_if(|array| {
            // SAFETY: we hold a reference to the array, and the interpreter's lock.
            let (owners, fields) = unsafe {
                (
                    pyo3::ffi::Py_REFCNT(array.as_ptr()),
                    &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()),
                )
            };
            let is_unshared = owners == 1 && fields.weakreflist.is_null() && fields.base.is_null();
            let is_unchanged = fields.descr == self.dtype.as_dtype_ptr()
                && fields.flags & NPY_ARRAY_WRITEABLE != 0
                && array.is_c_contiguous();
            let has_room = match (array.shape(), shape) {
                ([had], [items]) => had == items,
                ([most, had], [rows, items]) => most >= rows && had == items,
                _ => false,
            };
            !(is_unshared && is_unchanged && has_room)
        });
        let array = match &self.last {
            Some(array) => array,
            None => self.last.insert(self.zeros(shape)?),
        };
        // SAFETY: the array is ours alone, owns its data, and is C-ordered with room for `shape`.
        let items = unsafe { std::slice::from_raw_parts_mut(array.data(), shape.iter().product()) };
        decoder.decode(genes, items);
        if array.shape()[0] == shape[0] {
            return Ok(array.clone().into_any());
        }
        array.as_any().get_item(PySlice::new(self.py, 0, shape[0] as isize, 1))
    }
}
