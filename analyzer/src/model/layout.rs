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
