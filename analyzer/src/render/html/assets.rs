//! The style, script and data that a page carries, kept within a size that can be mailed.

use std::io;

use serde::Serialize;
use serde_json::Value;

use super::{cells, data};
use crate::render::tables::Table;
use crate::report::Report;

/// Characters for heatmaps, and for all other data. With the rest a page stays under 5 MB.
const CELLS_BUDGET: usize = 2_400_000;
const DATA_BUDGET: usize = 1_900_000;
const MOST_ROWS: usize = 20_000;

macro_rules! web {
    ($($name:literal)*) => { concat!($(include_str!(concat!("../../../web/", $name))),*) };
}

const STYLE: &str = web!("theme.css" "page.css" "charts.css" "tables.css");

/// The modules, each after those that it needs on loading. Their top-level names must differ.
const MODULES: &str = web!(
    "js/format.js" "js/dom.js" "js/data.js" "js/canvas.js" "js/colors.js" "js/heat-data.js"
    "js/heat-cells.js" "js/cursor.js" "js/path.js" "js/heat-words.js"
    "js/evidence.js" "js/flame.js"
    "js/heat-panel.js" "js/heat-input.js" "js/heatmaps.js" "js/findings.js" "js/close-up.js"
    "js/sizes.js" "js/offsets.js" "js/rows.js" "js/tables.js" "js/main.js"
);

pub struct Assets {
    pub style: &'static str,
    pub script: String,
    /// The JSON, then the cells of each run. Base64 holds nothing that HTML could take for markup.
    pub data: Vec<String>,
}

/// Tables by the id of the element that shows them.
type Tables = Vec<(&'static str, Vec<Table>)>;

#[derive(Serialize)]
struct PageData<'a> {
    runs: &'a [Value],
    tables: std::collections::BTreeMap<&'static str, Vec<Table>>,
}

impl Assets {
    /// `tables` is asked again with fewer rows until the data fits.
    pub fn new(reports: &[&Report], tables: impl Fn(usize) -> Tables) -> io::Result<Self> {
        let (mut runs, mut data) = (Vec::new(), vec![String::new()]);
        for report in reports {
            let packed = cells::pack(&report.timeline, CELLS_BUDGET / reports.len())?;
            runs.push(data::run(report, &packed, reports.len() == 1));
            data.push(Vec::from_iter(packed.blobs).join(" "));
        }
        let mut limit = MOST_ROWS;
        loop {
            let page = PageData { runs: &runs, tables: tables(limit).into_iter().collect() };
            data[0] = cells::squeeze(&serde_json::to_vec(&page)?)?;
            if data[0].len() <= DATA_BUDGET || limit < 10 {
                return Ok(Self { style: STYLE, script: script(MODULES), data });
            }
            limit /= 2;
        }
    }
}

/// Joins the modules into one, so that building needs no bundler.
pub fn script(modules: &str) -> String {
    let lines = modules.lines().filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
