//! The benchmark: write the array and read it back, once to warm up and once timed.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::Outcome;
use crate::block::Block;
use crate::cli::Options;
use crate::mpi::{self, Access, Datatype, File, Mode, World};

const MIB: f64 = (1 << 20) as f64;

/// One rank's part of the array, in memory and in the file.
struct Array<'a> {
    world: &'a World,
    options: &'a Options,
    block: Block,
    values: Vec<u32>,
    in_file: Datatype,
    /// Counting rows keeps a block of over 2^31 elements within MPI's `int`.
    row: Datatype,
}

pub fn run(world: &World, options: &Options) -> Result<Outcome> {
    let (size, grid) = (options.size, mpi::grid(world.size));
    let mut array = Array::new(world, options, grid)?;
    array.write(Mode::Replace)?;
    let (_, wrong_at_first) = array.read()?;
    let write = world.max(array.write(Mode::Update)?);
    let (read, wrong) = array.read()?;
    let read = world.max(read);
    let wrong = options.verify.then(|| world.sum(wrong_at_first + wrong));

    let bytes = size.bytes();
    let mebibytes = bytes as f64 / MIB;
    let timing = |seconds: f64| {
        format!("{seconds:.6} s on the slowest rank, {:.1} MiB/s", mebibytes / seconds)
    };
    let [x, y, z] = grid;
    let mut text = format!(
        "array:  {size} integers, {bytes} bytes ({mebibytes:.1} MiB), over {x}x{y}x{z} ranks\n\
         write:  {}\nread:   {}",
        timing(write),
        timing(read),
    );
    match wrong {
        Some(0) => text += &format!("\nverify: all {} elements are right", size.elements()),
        Some(wrong) => text += &format!("\nverify: FAILED, {wrong} wrong elements in two reads"),
        None => {}
    }
    let timing =
        |seconds: f64| json!({ "seconds": seconds, "bytes_per_second": bytes as f64 / seconds });
    let json = json!({
        "size": size.0, "elements": size.elements(), "bytes": bytes, "ranks": world.size, "grid": grid,
        "collective": !options.independent, "write": timing(write), "read": timing(read),
        "wrong_elements": wrong,
    });
    Ok(Outcome { text, json, passed: wrong.unwrap_or(0) == 0 })
}

impl<'a> Array<'a> {
    fn new(world: &'a World, options: &'a Options, grid: [u32; 3]) -> Result<Self> {
        let block = Block::of(options.size, grid, world.rank);
        let mut values = Vec::new();
        values.try_reserve_exact(block.elements() as usize).ok().with_context(|| {
            let bytes = block.elements() * 4;
            format!("no memory for {bytes} bytes: use a smaller --size or more hosts")
        })?;
        block.values().for_each(|value| values.push(value));
        // MPI libraries mishandle a view that holds nothing.
        let in_file = if values.is_empty() {
            Datatype::integers(1)
        } else {
            Datatype::darray(world, options.size.0, grid)
        };
        let row = Datatype::integers(block.row_length().max(1) as u32);
        Ok(Self { world, options, block, values, in_file, row })
    }

    /// Opens the file afresh, and gives this rank's seconds in `transfer`.
    fn pass(
        &mut self,
        mode: Mode,
        transfer: impl Fn(&File, Access, &mut Self) -> Result<()>,
    ) -> Result<f64> {
        let file = File::open(self.world, &self.options.fname, mode, &self.options.hints)?;
        if mode == Mode::Read {
            // Open MPI's collective writes report success even when the disk is full.
            let (path, found, bytes) =
                (self.options.fname.display(), file.size()?, self.options.size.bytes());
            ensure!(found == bytes, "{path} holds {found} bytes, not {bytes}: is its disk full?");
        }
        file.set_view(0, &Datatype::integers(1), &self.in_file)?;
        let access =
            if self.options.independent { Access::Independent } else { Access::Collective };
        self.world.barrier();
        let start = Instant::now();
        transfer(&file, access, self)?;
        let seconds = start.elapsed().as_secs_f64();
        file.close()?;
        Ok(seconds)
    }

    fn write(&mut self, mode: Mode) -> Result<f64> {
        self.pass(mode, |file, access, array| {
            file.write(access, bytemuck::cast_slice(&array.values), &array.row)
        })
    }

    /// Gives the seconds and, if asked to verify, the number of wrong elements.
    fn read(&mut self) -> Result<(f64, u64)> {
        if self.options.verify {
            // An element that the read leaves alone must not pass.
            self.values.iter_mut().for_each(|value| *value = !*value);
        }
        let seconds = self.pass(Mode::Read, |file, access, array| {
            file.read(access, bytemuck::cast_slice_mut(&mut array.values), &array.row)
        })?;
        let mut wrong = 0;
        if self.options.verify {
            for (value, right) in self.values.iter_mut().zip(self.block.values()) {
                wrong += u64::from(std::mem::replace(value, right) != right);
            }
        }
        Ok((seconds, wrong))
    }
}
