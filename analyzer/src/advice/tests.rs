use super::*;
use crate::analysis::Analysis;
use crate::model::{Host, Process, Run};
use crate::source::Sources;
use crate::work::Progress;

#[test]
fn every_name_in_the_table_means_something() {
    let mut run = Run::traced();
    (run.hosts, run.processes) = (vec![Host::default()], vec![Process::default()]);
    let sources = Sources::new(&run.program);
    let analysis = Analysis::of(&run, &sources, &Progress::new(None));
    let (case, activity) = (Case::new(&run, &analysis, &sources), Activity::default());
    let ask = Ask::about(&activity);
    let causes = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/causes"));
    let causes = causes.into_iter().flat_map(|it| std::fs::read_to_string(it.unwrap().path()));
    let causes = String::from_iter(causes);
    let is_set = |name: &str| causes.contains(&format!("\"{name}\""));
    let is_value = |name: &str| ask.value(&case, name).is_some() || is_set(name);

    for (topic, rows) in TABLES.iter().flatten() {
        for (conditions, row) in rows.as_table().unwrap() {
            for condition in conditions.split(' ').filter(|_| topic != "provisos") {
                let is_known = match condition.trim_start_matches('!').split_once('=') {
                    Some(("can", lever)) => ask.offer(&case, lever).is_some(),
                    Some(("under" | "loads" | "argument", _)) => true,
                    Some((key, _)) => is_value(key),
                    None => (condition.trim_start_matches('!').split('|'))
                        .all(|name| ask.fact(&case, name).is_some() || is_set(name)),
                };
                assert!(is_known, "{topic}: {condition}");
            }
            for blank in row.as_str().unwrap().split(['{', '}']).skip(1).step_by(2) {
                let is_known = match blank.split_once(' ') {
                    Some(("set", row)) => row.contains('='),
                    Some(("only", topic)) => TABLES[1].contains_key(topic),
                    Some((_, lever)) => ask.offer(&case, lever).is_some(),
                    None => is_value(blank) || ask.fill(&case, blank, &mut Vec::new()).is_some(),
                };
                assert!(is_known, "{topic}: {blank}");
            }
        }
    }
}
