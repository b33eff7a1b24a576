//! Turns what a cure needs into the settings that this driver takes for it.

use iotrace_format::hint::{self, Access};

use super::keys::{PNETCDF_HINTS, STANDARD_STRIPING};
use super::library::Vendor;
use super::risks::{self, Doubt};
use super::setup::{Driver, Io, Setup};
use crate::report::{Pairs, Writers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lever {
    /// This many ranks do the I/O of a collective call.
    Aggregators(u32),
    /// Collective calls always gather the ranks' pieces.
    Aggregate {
        write: bool,
    },
    /// Each rank does its own part of a collective call.
    NoAggregation {
        write: bool,
    },
    /// Pieces with gaps are moved one by one, and not the whole range.
    NoSieving {
        write: bool,
    },
    /// Each rank moves the whole range of its pieces at once, in collective calls or in others.
    Sieve {
        write: bool,
        collective: bool,
    },
    /// An aggregator moves this many bytes in a round.
    LargerRounds(u64),
    /// A file that the job creates gets this many stripes. One that exists keeps its own.
    Stripes(u32),
    /// HDF5 begins large objects at multiples of this.
    Alignment(u64),
    ChunkCache(u64),
    SieveBuffer(u64),
    MetadataBlock(u64),
    /// ROMIO in place of OMPIO or of PnetCDF's GIO; the file system's driver in place of Intel's NFS.
    OtherDriver,
    /// Connections are made at the start, and not on first use.
    Preconnect,
    OtherBarrier,
}

/// It displays as the end of a sentence. The line can be had in no other way, so it never lacks
/// its condition.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("`{line}`.{proviso}")]
pub struct Offer {
    /// As `iotrace run --hint` takes them. Empty if they are safe only under a condition, which
    /// a person has to check.
    pub settings: Pairs,
    /// To paste into a shell.
    line: String,
    /// That condition and what else to know, in sentences that each begin with a space.
    proviso: String,
}

impl Offer {
    /// A variable of the program or its runtime, which needs no driver to honour it.
    pub fn of_variable(name: &str, value: &str) -> Self {
        let settings = vec![pair(name, value)];
        Self { line: super::lines::export_line(&settings), settings, proviso: String::new() }
    }
}

/// ROMIO reads sizes into an `int`.
const LARGEST_ROUND: u64 = 1 << 30;
const ROMIO_ROUND: u64 = 16 << 20;
const OMPIO_ROUND: u64 = 32 << 20;
const STRIPE_STEP: u64 = 64 << 10;
/// Where hosts are not known, none is taken to have more ranks than this.
const FULL_HOST: u32 = 128;
const HDF5_METADATA_BLOCK: u64 = 2048;

const INTEL_DRIVERS: (&str, &str) = ("I_MPI_FILESYSTEM", "on");

fn pair(key: &str, value: impl ToString) -> (String, String) {
    (key.to_owned(), value.to_string())
}

fn one(key: &str, value: impl ToString) -> Option<Pairs> {
    Some(vec![pair(key, value)])
}

fn way(write: bool) -> &'static str {
    if write { "write" } else { "read" }
}

impl Setup<'_> {
    /// The settings that pull all these levers. `None` if this driver has no such setting, ignores
    /// it or has it already, or if it could damage one of the job's files.
    pub fn offer(&self, levers: &[Lever], writers: &Writers) -> Option<Offer> {
        let each: Option<Vec<Pairs>> =
            levers.iter().map(|&lever| self.settings_for(lever)).collect();
        let mut settings = each?.concat();
        risks::guard(self.run, &mut settings);
        let mut conditions = Vec::new();
        for doubt in risks::against(self.run, writers, &settings) {
            let Doubt::Unless(clause) = doubt else { return None };
            conditions.push(clause);
        }
        let condition = (!conditions.is_empty())
            .then(|| format!("That is safe only if {}.", conditions.join(", and ")));
        let sentences = condition.as_deref().into_iter().chain(risks::remarks(&settings));
        let (proviso, line) = (sentences.flat_map(|it| [" ", it]).collect(), self.line(&settings));
        let settings = if condition.is_none() { settings } else { Pairs::new() };
        Some(Offer { settings, line, proviso })
    }

    /// The hint on how the files of a pattern are read, unless the job had it.
    pub fn offer_access(&self, pattern: &str, access: Access) -> Option<Offer> {
        let key = format!("{pattern}:{}", hint::ACCESS);
        let mut had = self.run.added_hints.iter().map(|it| &it.hint);
        let is_same = |it: &hint::Hint| it.key == hint::ACCESS && it.value == access.name();
        let is_new = !had.any(|it| is_same(it) && it.applies_to(pattern.as_bytes()));
        let settings = vec![pair(&key, access.name())];
        is_new.then(|| Offer { line: self.line(&settings), settings, proviso: String::new() })
    }

    fn settings_for(&self, lever: Lever) -> Option<Pairs> {
        let mut settings = match lever {
            Lever::Preconnect | Lever::OtherBarrier => self.for_messages(lever),
            Lever::Alignment(_)
            | Lever::ChunkCache(_)
            | Lever::SieveBuffer(_)
            | Lever::MetadataBlock(_) => self.for_hdf5(lever),
            _ if self.uses_gio() => self.for_gio(lever),
            // With no file, the question is about I/O that the program has yet to do through MPI.
            _ if !self.uses_mpi_io() && (self.file.is_some() || self.run.world_size == 0) => None,
            _ if self.is_ompio() => self.for_ompio(lever),
            _ => self.for_romio(lever),
        }?;
        if settings.iter().all(|(key, value)| self.has(key, value)) {
            return None;
        }
        settings.retain(|(key, value)| !(hint::is_variable(key) && self.has(key, value)));
        Some(settings)
    }

    /// Whether the job has this setting, or asked for it to no avail.
    fn has(&self, key: &str, value: &str) -> bool {
        let added = self.added(key).map(str::to_owned);
        let found = [self.variable(key), self.hint(key), added.or_else(|| self.requested(key))];
        found.into_iter().flatten().any(|own| own.eq_ignore_ascii_case(value))
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.hint(key).or_else(|| self.variable(key))?.parse().ok()
    }

    fn for_romio(&self, lever: Lever) -> Option<Pairs> {
        let by_stripes = self.honours("romio_lustre_co_ratio");
        // Intel MPI takes every file system for NFS unless it is told to look.
        let is_misled = self.vendor == Vendor::Intel
            && self.io == Io::Romio(Driver::Nfs)
            && self.file_system() != "nfs"
            && self.variable("I_MPI_FILESYSTEM_FORCE").is_none();
        let own_driver = is_misled.then(|| pair(INTEL_DRIVERS.0, INTEL_DRIVERS.1));
        let if_honoured = |key: &str, value: String| {
            let works = self.honours(key) || is_misled;
            works.then(|| own_driver.iter().cloned().chain([pair(key, value)]).collect())
        };
        match lever {
            Lever::Aggregators(_) | Lever::LargerRounds(_) if !self.merges_collectives() => None,
            Lever::Aggregators(count) => {
                self.romio_aggregators(count.min(self.ranks()), by_stripes)
            }
            Lever::Aggregate { write } if self.ranks() > 1 => {
                one(&format!("romio_cb_{}", way(write)), "enable")
            }
            Lever::NoAggregation { write } => one(&format!("romio_cb_{}", way(write)), "disable"),
            Lever::NoSieving { write } => {
                if_honoured(&format!("romio_ds_{}", way(write)), "disable".into())
            }
            // It sieves whatever it does not exchange, unless it is told not to.
            Lever::Sieve { write, collective } => {
                let is_off = |key: &str| self.has(key, "disable");
                let (exchange, sieve) =
                    (format!("romio_cb_{}", way(write)), format!("romio_ds_{}", way(write)));
                one(&exchange, "disable").filter(|_| collective && !is_off(&sieve))
            }
            // On Lustre a round is one stripe for each aggregator.
            Lever::LargerRounds(bytes) if by_stripes => {
                let bytes = bytes.min(LARGEST_ROUND).next_multiple_of(STRIPE_STEP);
                let now = self.stripes().map(|it| it.stripe_size).or(self.number("striping_unit"));
                one("striping_unit", bytes).filter(|_| Some(bytes) > now)
            }
            Lever::LargerRounds(bytes) => {
                let bytes = bytes.min(LARGEST_ROUND);
                let now = self.number("cb_buffer_size").unwrap_or(ROMIO_ROUND);
                one("cb_buffer_size", bytes).filter(|_| bytes > now)
            }
            Lever::Stripes(count) if self.wants_stripes(count) => {
                if_honoured("striping_factor", count.to_string())
            }
            Lever::OtherDriver => own_driver.map(|setting| vec![setting]),
            _ => None,
        }
    }

    /// The most that an aggregator of OMPIO gathers before it writes.
    pub fn ompio_buffer(&self) -> u64 {
        let asked =
            self.number("cb_buffer_size").or(self.number("OMPI_MCA_io_ompio_bytes_per_agg"));
        asked.filter(|&bytes| bytes > 0).unwrap_or(OMPIO_ROUND)
    }

    fn romio_aggregators(&self, count: u32, by_stripes: bool) -> Option<Pairs> {
        let stripes = self.stripes().map(|it| it.stripe_count.max(1)).filter(|_| by_stripes);
        let for_each_stripe = stripes.map(|stripes| count.div_ceil(stripes)).filter(|&it| it > 1);
        if self.vendor == Vendor::Cray {
            return match stripes {
                Some(_) => one("cray_cb_nodes_multiplier", for_each_stripe?),
                None => {
                    one("cb_nodes", count).filter(|_| Some(count.into()) > self.number("cb_nodes"))
                }
            };
        }
        let now = self.number("cb_nodes").or(self.hosts().map(u64::from)).unwrap_or(1);
        if u64::from(count) <= now && for_each_stripe.is_none() {
            return None;
        }
        // ROMIO allows one aggregator on a host unless the list says more.
        let hosts = self.hosts().unwrap_or(self.ranks().div_ceil(FULL_HOST)).max(1);
        let list = (count > hosts).then(|| format!("*:{}", count.div_ceil(hosts)));
        let mut settings = vec![pair("cb_nodes", count)];
        settings.extend(list.map(|list| pair("cb_config_list", list)));
        settings.extend(for_each_stripe.map(|ratio| pair("romio_lustre_co_ratio", ratio)));
        Some(settings)
    }

    fn for_ompio(&self, lever: Lever) -> Option<Pairs> {
        let can_sieve = self.release >= [4, 1, 0];
        let merging = if self.release >= [4, 0, 0] { "vulcan" } else { "two_phase" };
        let merges = self.merges_collectives();
        match lever {
            Lever::Aggregators(count) if merges => {
                let count = count.min(self.ranks());
                let now =
                    self.number("cb_nodes").or(self.number("OMPI_MCA_io_ompio_num_aggregators"));
                one("cb_nodes", count).filter(|_| u64::from(count) > now.unwrap_or(1))
            }
            Lever::Aggregate { .. } if !merges && self.ranks() > 1 => {
                one("OMPI_MCA_fcoll", merging)
            }
            Lever::NoAggregation { .. } if merges => one("OMPI_MCA_fcoll", "individual"),
            // Its own sieve takes no locks, so only ROMIO's can be safe.
            Lever::Sieve { write, collective } => {
                let mut settings = self.for_ompio(Lever::OtherDriver)?;
                settings.extend(
                    collective.then(|| pair(&format!("romio_cb_{}", way(write)), "disable")),
                );
                Some(settings)
            }
            // It sieves writes only where it merges them.
            Lever::NoSieving { write } if can_sieve && (merges || !write) => {
                one(&format!("OMPI_MCA_fbtl_posix_{}_datasieving", way(write)), 0)
            }
            // The hint wins over `io_ompio_bytes_per_agg`, so it works whatever the program sets.
            Lever::LargerRounds(bytes) if merges => {
                let bytes = bytes.min(LARGEST_ROUND);
                one("cb_buffer_size", bytes).filter(|_| bytes > self.ompio_buffer())
            }
            Lever::Stripes(count) if self.wants_stripes(count) => {
                let is_standard = self.release >= STANDARD_STRIPING;
                one(if is_standard { "striping_factor" } else { "stripe_width" }, count)
            }
            // ROMIO's name differs between releases, and no release after 5 was checked for one.
            Lever::OtherDriver if self.release[0] <= 5 => one("OMPI_MCA_io", "^ompio"),
            _ => None,
        }
    }

    fn for_gio(&self, lever: Lever) -> Option<Pairs> {
        match lever {
            // The trace has no views yet, so it cannot show that ROMIO's sieve would be safe.
            Lever::OtherDriver if !self.is_ompio() => {
                Some(vec![pair("nc_driver", "mpiio"), pair("romio_ds_write", "disable")])
            }
            Lever::OtherDriver => one("nc_driver", "mpiio"),
            // GIO stripes a new file by itself, whatever its folder says, unless it is given a count.
            Lever::Stripes(count) if self.wants_stripes(count) => {
                one(PNETCDF_HINTS, format!("striping_factor={count}"))
            }
            _ => None,
        }
    }

    fn wants_stripes(&self, count: u32) -> bool {
        self.file_system() == "lustre" && self.stripes().is_none_or(|now| count > now.stripe_count)
    }

    fn for_hdf5(&self, lever: Lever) -> Option<Pairs> {
        let sieve = || self.run.file(self.file?).sieve_buffer;
        let is_too_small = |bytes| {
            let mut chunked = self.datasets().filter(|it| it.chunk_bytes().is_some());
            chunked.any(|it| it.chunk_cache < Some(bytes))
        };
        match lever {
            _ if !self.uses_hdf5() => None,
            Lever::Alignment(bytes) if bytes > 1 => one(hint::ALIGNMENT, bytes),
            Lever::ChunkCache(bytes) if is_too_small(bytes) => one(hint::CHUNK_CACHE, bytes),
            Lever::SieveBuffer(bytes) if sieve() != Some(bytes) => one(hint::SIEVE_BUFFER, bytes),
            Lever::MetadataBlock(bytes) if bytes > HDF5_METADATA_BLOCK => {
                one(hint::METADATA_BLOCK, bytes)
            }
            _ => None,
        }
    }

    fn for_messages(&self, lever: Lever) -> Option<Pairs> {
        let (name, value) = match (lever, self.vendor) {
            (Lever::Preconnect, Vendor::OpenMpi) => ("OMPI_MCA_mpi_preconnect_all", "1"),
            (Lever::Preconnect, Vendor::Cray) => ("MPICH_OFI_STARTUP_CONNECT", "1"),
            (Lever::OtherBarrier, Vendor::OpenMpi) => ("OMPI_MCA_coll", "^hcoll"),
            (Lever::OtherBarrier, Vendor::Mpich) => ("MPIR_CVAR_BARRIER_DEVICE_COLLECTIVE", "0"),
            (Lever::OtherBarrier, Vendor::Intel) => ("I_MPI_ADJUST_BARRIER", "1"),
            (Lever::OtherBarrier, Vendor::Cray) => ("MPICH_COLL_OPT_OFF", "mpi_barrier"),
            _ => return None,
        };
        // A value of the user's own may be a list, which ours would replace.
        one(name, value).filter(|_| self.variable(name).is_none())
    }
}
