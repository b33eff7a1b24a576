//! The one table of MPI libraries and their drivers: which settings exist, and which of them work.
//!
//! | File | Answers |
//! |---|---|
//! | `library` | whose MPI is it, and which release? |
//! | `setup` | what did a file go through, and with which hints? |
//! | `keys` | who reads this key? |
//! | `levers` | which settings make this driver do what a cure needs? |
//! | `risks` | what can a setting do to this job's data? |
//! | `effect` | did a hint that the user added do anything? |
//! | `lines` | what does one type to get these settings? |
//! | `script` | and to keep them without iotrace? |

mod effect;
mod keys;
mod levers;
mod library;
mod lines;
mod risks;
mod script;
mod setup;

pub(crate) use effect::{applied, doubt};
pub(crate) use keys::{PNETCDF_HINTS, is_for_pnetcdf, makes_moot};
pub(crate) use levers::{Lever, Offer};
pub(crate) use library::{Vendor, first_line};
pub(crate) use risks::{known_beforehand, needs_check, objection};
pub(crate) use setup::Setup;

#[cfg(test)]
mod tests;
