//! Follows a file's view, so that positions become byte offsets without a call into MPI.

use iotrace_format::Event;

use super::abi::{self, Handle, bytes_of, query};

#[derive(Clone, Copy)]
pub struct View {
    /// Where the first visible byte is, if that is known.
    start: Option<u64>,
    /// The size of the elementary type, which positions count in.
    pub unit: u64,
    /// The data in one tile of the file type, and the distance to the next.
    pub size: u64,
    pub extent: u64,
    /// A tile's data is one piece.
    solid: bool,
    /// A tile's bytes lie in the file as they do in memory.
    pub native: bool,
}

impl View {
    pub const BYTES: Self =
        Self { start: Some(0), unit: 1, size: 1, extent: 1, solid: true, native: true };

    /// The view that `MPI_File_set_view` has just accepted, and its first byte. Only the native
    /// representation has the same sizes in memory and in the file.
    pub unsafe fn new(
        displacement: i64,
        unit: Handle,
        tile: Handle,
        native: bool,
    ) -> (Self, Option<u64>) {
        let (mut lower, mut first) = (0, 0);
        // SAFETY: both datatypes are valid.
        let (unit, size, extent, span) = unsafe {
            let extent = query(|extent| abi::PMPI_Type_get_extent(tile, &mut lower, extent));
            let span = query(|span| abi::PMPI_Type_get_true_extent(tile, &mut first, span));
            (
                bytes_of(1, unit),
                bytes_of(1, tile),
                extent.unwrap_or(0).max(0) as u64,
                span.unwrap_or(0) as u64,
            )
        };
        let known = native && displacement >= 0 && size > 0 && unit > 0;
        let first = displacement
            .checked_add(first)
            .and_then(|start| start.try_into().ok())
            .filter(|_| known);
        // Later bytes are followed only for a tile that begins at zero.
        let start = first.filter(|_| lower == 0);
        (Self { start, unit, size, extent, solid: span == size, native }, first)
    }

    #[inline(always)]
    pub fn has_gaps(&self) -> bool {
        !self.solid || self.size != self.extent
    }

    /// The offset of the byte that has `visible` bytes of the view before it.
    #[inline(always)]
    pub fn offset(&self, visible: Option<u64>) -> u64 {
        let offset = || {
            let (start, visible) = (self.start?, visible?);
            if !self.has_gaps() {
                return start.checked_add(visible);
            }
            let (tiles, within) =
                (visible.checked_div(self.size)?, visible.checked_rem(self.size)?);
            (self.solid || within == 0)
                .then(|| start.checked_add(tiles.checked_mul(self.extent)?)?.checked_add(within))?
        };
        offset().unwrap_or(Event::NO_OFFSET)
    }

    /// For a tile that is solid, or whose shape is not known: the first contiguous piece and the
    /// gap after it. This searches for the first position whose offset jumps.
    pub unsafe fn piece_and_gap(&self, file: Handle) -> (u64, u64) {
        if !self.has_gaps() || self.start.is_none() {
            return (0, 0);
        }
        if self.solid {
            return (self.size, self.extent.saturating_sub(self.size));
        }
        let offset = |position: u64| {
            // SAFETY: the file is open, and every position is within the first tile.
            query(|at| unsafe { abi::PMPI_File_get_byte_offset(file, position as i64, at) })
        };
        let search = || {
            let (first, last) = (offset(0)?, self.size.checked_div(self.unit)?.checked_sub(1)?);
            let jump =
                |position: u64| Some(offset(position)? - first - (position * self.unit) as i64);
            // Doubling first keeps positions small: MPI walks the pieces up to each one.
            let (mut inside, mut beyond) = (0, last.min(1));
            while beyond < last && jump(beyond)? == 0 {
                (inside, beyond) = (beyond, last.min(2 * beyond));
            }
            while beyond - inside > 1 {
                let middle = inside.midpoint(beyond);
                *(if jump(middle)? == 0 { &mut inside } else { &mut beyond }) = middle;
            }
            let gap = u64::try_from(jump(beyond)?).ok().filter(|&gap| gap > 0)?;
            Some((beyond * self.unit, gap))
        };
        search().unwrap_or_default()
    }
}
