//! Candidates as NumPy arrays, which the user may keep or change.

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use steadfit::search::Layout;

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
    dtype: *mut numpy::npyffi::PyArray_Descr,
    last: Option<Bound<'py, PyArrayDyn<D::Item>>>,
}

impl<'py, D: Decoder> Arrays<'py, D> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, dtype: numpy::dtype::<D::Item>(py).as_dtype_ptr(), last: None }
    }

    #[allow(unsafe_code)]
    pub fn filled(
        &mut self,
        decoder: &D,
        genes: &[D::Gene],
        shape: &[usize],
    ) -> &Bound<'py, PyAny> {
        let dtype = self.dtype;
        self.last.take_if(|array| {
            // SAFETY: we hold a reference to the array, and the interpreter's lock.
            let (owners, fields) = unsafe {
                (
                    pyo3::ffi::Py_REFCNT(array.as_ptr()),
                    &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()),
                )
            };
            let is_unshared = owners == 1 && fields.weakreflist.is_null() && fields.base.is_null();
            let is_unchanged = fields.descr == dtype
                && fields.flags & NPY_ARRAY_WRITEABLE != 0
                && array.is_c_contiguous()
                && array.shape().iter().eq(shape);
            !(is_unshared && is_unchanged)
        });
        let array = self.last.get_or_insert_with(|| PyArrayDyn::zeros(self.py, shape, false));
        // SAFETY: the array is ours alone, owns its data, and is C-ordered with this shape.
        let items = unsafe { std::slice::from_raw_parts_mut(array.data(), shape.iter().product()) };
        decoder.decode(genes, items);
        array.as_any()
    }
}
