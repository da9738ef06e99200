//! A sequence that is read only if there is memory for it.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::require_memory;

/// Stored as a `Vec` is.
#[derive(Serialize)]
#[serde(transparent)]
pub struct List<T>(pub Vec<T>);

impl<T> List<T> {
    pub fn of<Item: Copy>(items: &[Item], convert: impl Fn(Item) -> T) -> Self {
        Self(items.iter().copied().map(convert).collect())
    }

    pub fn map<Item>(self, convert: impl Fn(T) -> Item) -> Vec<Item> {
        self.0.into_iter().map(convert).collect()
    }
}

impl<T: Clone> From<&Vec<T>> for List<T> {
    fn from(items: &Vec<T>) -> Self {
        Self(items.clone())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = List<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<List<T>, A::Error> {
        // Postcard gives no length that is more than the bytes that are left.
        let count = sequence.size_hint().unwrap_or(0);
        require_memory(count * size_of::<T>() / size_of::<f64>()).map_err(A::Error::custom)?;
        let mut items = Vec::with_capacity(count);
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(List(items))
    }
}
