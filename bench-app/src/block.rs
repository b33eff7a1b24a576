//! The array's size, the block of it that one rank owns, and the values in that block.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// Elements along each dimension. The last varies fastest in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub [u32; 3]);

impl Size {
    pub fn elements(self) -> u64 {
        self.0.into_iter().map(u64::from).product()
    }

    pub fn bytes(self) -> u64 {
        self.elements() * size_of::<u32>() as u64
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |word: &str| word.trim().parse::<i32>().ok().filter(|&side| side > 0);
        let sides: Option<Vec<i32>> = text.split(['x', 'X']).map(side).collect();
        let sides: [i32; 3] = sides
            .and_then(|sides| sides.try_into().ok())
            .ok_or("give three whole numbers from 1 to 2147483647, such as 128x128x128")?;
        let bytes = sides.into_iter().try_fold(4_i64, |bytes, side| bytes.checked_mul(side.into()));
        bytes.ok_or("the array would be larger than any file can be")?;
        Ok(Self(sides.map(i32::unsigned_abs)))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(out, "{x}x{y}x{z}")
    }
}

/// The part that `MPI_DISTRIBUTE_BLOCK` gives a rank. The last ranks' parts may be short or empty.
pub struct Block {
    size: Size,
    ranges: [Range<u64>; 3],
}

impl Block {
    pub fn of(size: Size, grid: [u32; 3], rank: u32) -> Self {
        let place = [rank / (grid[1] * grid[2]), rank / grid[2] % grid[1], rank % grid[2]];
        let ranges = [0, 1, 2].map(|axis| {
            let (side, place) = (u64::from(size.0[axis]), u64::from(place[axis]));
            let step = side.div_ceil(grid[axis].into());
            side.min(place * step)..side.min((place + 1) * step)
        });
        Self { size, ranges }
    }

    fn side(&self, axis: usize) -> u64 {
        self.ranges[axis].end - self.ranges[axis].start
    }

    pub fn rows(&self) -> u64 {
        self.side(0) * self.side(1)
    }

    pub fn row_length(&self) -> u64 {
        self.side(2)
    }

    pub fn elements(&self) -> u64 {
        self.rows() * self.row_length()
    }

    /// Each element holds the low 32 bits of its index in the whole array.
    pub fn values(&self) -> impl Iterator<Item = u32> {
        let [_, rows, row] = self.size.0.map(u64::from);
        let [xs, ys, zs] = self.ranges.clone();
        let starts = xs.flat_map(move |x| ys.clone().map(move |y| (x * rows + y) * row));
        starts.flat_map(move |start| zs.clone().map(move |z| (start + z) as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_blocks_hold_each_element_once() {
        for (size, grid) in [([7, 5, 3], [2, 2, 2]), ([1, 1, 1], [3, 2, 1]), ([5, 9, 2], [4, 1, 3])]
        {
            let blocks = (0..grid.iter().product()).map(|rank| Block::of(Size(size), grid, rank));
            let mut values: Vec<u32> =
                blocks.flat_map(|block| block.values().collect::<Vec<_>>()).collect();
            values.sort_unstable();
            assert_eq!(values, (0..size.iter().product()).collect::<Vec<u32>>());
        }
    }

    #[test]
    fn the_classic_large_size_does_not_overflow() {
        let size: Size = "2176x1152x1408".parse().unwrap();
        assert_eq!(size.bytes(), 14_118_027_264);
        assert_eq!(Block::of(size, [1, 1, 1], 0).elements(), 3_529_506_816);
        assert_eq!(Block::of(size, [4, 1, 1], 3).values().next(), Some(2_647_130_112));
    }

    #[test]
    fn impossible_sizes_are_refused() {
        for text in
            ["", "8x8", "8x8x8x8", "0x8x8", "-1x8x8", "2147483648x1x1", "2000000000x2000000000x9"]
        {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
