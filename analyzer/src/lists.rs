//! Orders and groups the items of an iterator, in the ways that most tables need.

use std::collections::BTreeMap;

pub trait Lists: Iterator + Sized {
    /// In falling order of a figure. Equals keep their order.
    fn most_first(self, figure: impl Fn(&Self::Item) -> f64) -> Vec<Self::Item> {
        let mut all = Vec::from_iter(self);
        all.sort_by(|a, b| figure(b).total_cmp(&figure(a)));
        all
    }

    /// The items of each key, in their order.
    fn grouped<K: Ord>(self, key: impl Fn(&Self::Item) -> K) -> BTreeMap<K, Vec<Self::Item>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.for_each(|item| groups.entry(key(&item)).or_default().push(item));
        groups
    }
}

impl<I: Iterator> Lists for I {}
