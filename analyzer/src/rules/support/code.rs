//! The program's own side of an activity: its line, the library that it called, its language.

use std::collections::BTreeMap;

use super::case::Case;
use crate::analysis::timeline::{Activity, Doing, Sampled};
use crate::model::program::Site;
use crate::model::{DatasetId, Layer, Object, Origin};
use crate::report::SourceLine;
use crate::rules::weigh::Saving;
use crate::source::{Code, Work};

/// So many of a finding's activities are looked up, those that save most.
const LOOKED_UP: usize = 256;

/// The interface in which the program's owner would follow advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    Posix,
    Stdio,
    MpiIo,
    Hdf5,
    H5py,
    Netcdf,
    Pnetcdf,
    /// Another library, of whose calls we know only the name.
    Other,
}

fn weight(site: &Site) -> f64 {
    site.nanos as f64
}

impl Case<'_> {
    /// Where the program made an activity's outermost calls.
    fn sites(&self, activity: &Activity) -> impl Iterator<Item = &Site> + Clone {
        let doing = activity.doing;
        let fits = move |site: &&Site| match (site.object, doing.dataset) {
            _ if site.call != doing.outer => false,
            (Object::Dataset(id), Some(own)) => id == own,
            (object, _) => doing.file.is_some() || object == doing.object,
        };
        // Of many files only a few have a stack, and the one that names the group seldom does.
        let (own, like) = match activity.files {
            0 | 1 => (self.run.program.sites_of(doing.file), &[][..]),
            _ => (&[][..], self.sites_on_like_files(&doing)),
        };
        own.iter().filter(fits).chain(like)
    }

    fn sites_on_like_files(&self, doing: &Doing) -> &[Site] {
        let all = self.like_sites.get_or_init(|| {
            let mut all: BTreeMap<_, Vec<Site>> = BTreeMap::new();
            for site in &self.run.program.sites {
                let on = Doing { object: site.object, file: site.file, ..Doing::default() };
                let known = all.entry((self.timeline().family(&on), site.call)).or_default();
                match known.binary_search_by_key(&site.stack, |it| it.stack) {
                    Ok(at) => known[at].nanos = known[at].nanos.saturating_add(site.nanos),
                    Err(at) => known.insert(at, *site),
                }
            }
            all
        });
        all.get(&(self.timeline().family(doing), doing.outer)).map_or(&[], Vec::as_slice)
    }

    /// The stacks behind a saving, each weighted by what is saved there.
    pub(crate) fn stacks(&self, saving: &Saving) -> Vec<Sampled> {
        let mut stacks = Vec::new();
        for &(activity, saved) in saving.saved.iter().take(LOOKED_UP) {
            let mut own =
                Vec::from_iter(self.sites(activity).map(|site| (site.stack, weight(site))));
            if own.is_empty() || activity.doing.stack.is_some() {
                own.clone_from(&activity.samples);
            }
            let all: f64 = own.iter().map(|it| it.1).sum();
            stacks.extend(
                own.into_iter().map(|(stack, weight)| (stack, saved * weight / all.max(1.0))),
            );
        }
        stacks
    }

    /// The stacks of some calls on a file.
    pub(crate) fn stacks_where(
        &self,
        activity: &Activity,
        fits: impl Fn(&Site) -> bool,
    ) -> Vec<Sampled> {
        let sites = self.run.program.sites_of(activity.doing.file).iter();
        sites.filter(|site| fits(site)).map(|site| (site.stack, weight(site))).collect()
    }

    /// What `name` gives for most of the weight of `stacks`, with its share of all.
    pub(crate) fn commonest<T: Ord>(
        &self,
        stacks: &[Sampled],
        name: impl Fn(&Code) -> Option<T>,
    ) -> Option<(T, f64)> {
        let mut sums = BTreeMap::new();
        for &(stack, weight) in stacks {
            name(self.sources.cached_code(stack))
                .into_iter()
                .for_each(|name| *sums.entry(name).or_insert(0.0) += weight);
        }
        let all: f64 = stacks.iter().map(|it| it.1).sum();
        sums.into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(name, weight)| (name, weight / all))
    }

    /// The I/O library above the hooks that made most of an activity's calls, and the function of
    /// it that the program called.
    pub(crate) fn library_above(&self, activity: &Activity) -> Option<(String, String)> {
        let stacks = Vec::from_iter(self.sites(activity).map(|site| (site.stack, weight(site))));
        let called = |code: &Code| {
            let library = code
                .library
                .clone()
                .filter(|it| code.work == Work::Library && !it.starts_with("lib"))?;
            Some((library, code.entry.clone()?))
        };
        let (found, _) = self.commonest(&stacks, called)?;
        let library = |code: &Code| called(code).map(|it| it.0);
        self.commonest(&stacks, library).filter(|it| it.1 > 0.5).map(|_| found)
    }

    /// Whether most of an activity's calls were made under one of these functions.
    pub(crate) fn is_under(&self, activity: &Activity, functions: &[&str]) -> bool {
        let vote = |site: &Site| {
            if self.sources.passes(site.stack, functions) { weight(site) } else { -weight(site) }
        };
        self.sites(activity).map(vote).sum::<f64>() > 0.0
    }

    /// The name of the program's own call behind an activity.
    pub(crate) fn program_call(&self, activity: &Activity) -> String {
        match self.library_above(activity) {
            Some((library, entry)) if library != "HDF5" || !activity.doing.is_under_library() => {
                entry
            }
            _ => activity.doing.outer.name().to_owned(),
        }
    }

    pub(crate) fn is_python(&self, activity: &Activity) -> bool {
        let executable = self.run.process(activity.process).executable.to_string();
        crate::text::base_name(&executable).starts_with("python")
    }

    /// A log does not tell which calls a library made. Its records of the file tell that there is
    /// one, and most logs have none, so failing that the file's name does.
    pub(crate) fn library_in_log(&self, activity: &Activity) -> Option<Interface> {
        let file = activity.doing.file.filter(|_| self.run.origin != Origin::Trace)?;
        let has = |layer| self.analysis.files[file.index()].layer(layer).calls > 0;
        let name = self.name(Some(file)).to_lowercase();
        let ends = |endings: &[&str]| name.split('.').skip(1).any(|it| endings.contains(&it));
        match () {
            () if has(crate::report::Layer::Pnetcdf) => Some(Interface::Pnetcdf),
            () if ends(&["nc4"]) || ends(&["nc"]) && has(crate::report::Layer::Hdf5) => {
                Some(Interface::Netcdf)
            }
            () if has(crate::report::Layer::Hdf5) || ends(&["h5", "hdf5", "he5", "h5part"]) => {
                Some(if self.is_python(activity) { Interface::H5py } else { Interface::Hdf5 })
            }
            () => ends(&["nc", "cdf", "cgns", "bp"]).then_some(Interface::Other),
        }
    }

    pub(crate) fn interface(&self, activity: &Activity) -> Interface {
        if let Some(interface) = self.library_in_log(activity) {
            return interface;
        }
        let above = self.library_above(activity).map(|it| it.0);
        match (above.as_deref(), activity.doing.outer.layer()) {
            (Some("netCDF"), _) => Interface::Netcdf,
            (_, Layer::Hdf5) if self.is_python(activity) => Interface::H5py,
            (_, Layer::Hdf5) | (Some("HDF5"), _) => Interface::Hdf5,
            (_, Layer::Pnetcdf) => Interface::Pnetcdf,
            (Some(_), _) => Interface::Other,
            (None, Layer::MpiIo) => Interface::MpiIo,
            (None, Layer::Stdio) => Interface::Stdio,
            (None, _) => Interface::Posix,
        }
    }

    /// The line of a dataset's calls of one kind, or failing that of any of its calls.
    pub fn dataset_source(
        &self,
        id: DatasetId,
        fits: impl Fn(&Site) -> bool,
    ) -> Option<SourceLine> {
        let sites = self.run.program.sites_of(Some(self.run.program.dataset(id).file));
        let own = sites.iter().filter(|site| site.object == Object::Dataset(id));
        self.sources
            .busiest(own.clone().filter(|site| fits(site)))
            .or_else(|| self.sources.busiest(own))
    }
}
