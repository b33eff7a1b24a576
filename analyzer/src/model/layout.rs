//! How a file is striped over a parallel file system's servers.

use super::Bytes;

/// One stretch of a Lustre file. A plain layout has one, and a progressive layout several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Component {
    pub start: Bytes,
    /// `None` if it reaches to the end of the file.
    pub end: Option<Bytes>,
    pub stripe_size: Bytes,
    /// 0 for data that is kept on the metadata server.
    pub stripe_count: u32,
}

impl Component {
    /// The `stripe_count` of a component that no data had reached, and that asks for every server
    /// or for the default.
    pub const NOT_CHOSEN: u32 = u32::MAX;

    pub fn count(&self) -> Option<u32> {
        Some(self.stripe_count).filter(|&count| count != Self::NOT_CHOSEN)
    }

    /// The component of `layout` that holds an offset, and its place there.
    pub fn at(layout: &[Self], offset: Bytes) -> Option<(usize, &Self)> {
        layout.iter().enumerate().rfind(|(_, component)| component.start <= offset)
    }
}
