//! The rule `collective-imbalance`.

use super::support::loss::{Loss, Worst};
use super::support::words;
use super::{Case, Draft, Ledger};
use crate::report::Layer;
use crate::text;

rule! {
    /// Ranks bring unequal amounts of data to a collective read or write.
    ///
    /// The call lasts as long as its heaviest rank needs. The others wait in it, or in the next
    /// collective, where the heavy rank merely seems late.
    ///
    /// **Fires when** a rank brings at least 64 KiB and 1.45 times the mean.
    ///
    /// **Seconds** are what equal shares would save of the busiest rank's I/O and of the exchange.
    /// Where aggregators already share the I/O out evenly, only the exchange counts.
    ///
    /// **To fix it**, spread the data evenly over the ranks, or let aggregators do the I/O.
    "collective-imbalance"
}

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    let mut objects = std::collections::BTreeMap::new();
    for (at, series) in case.series().filter(|(_, series)| series.uneven.count > 0) {
        let lost =
            ledger.claim_io(at, series.uneven.io) + ledger.claim_rest(at, series.uneven.rest);
        loss.add_group(case, series.object, series.uneven.span, lost);
        worst.offer(series, lost);
        *objects.entry(series.object).or_insert(0.0) += lost;
    }
    for (object, lost) in objects {
        let Some(heavy) = case.analysis.collectives.heavy.get(&object) else { continue };
        let most = heavy.values().copied().max().unwrap_or(1) as f64;
        heavy.iter().for_each(|(&process, &bytes)| loss.blame(process, lost * bytes as f64 / most));
    }
    let series = worst.get()?;
    let (uneven, mut culprits) = (&series.uneven, loss.culprits(case));
    // The sentence is about one file, and other files may have other heavy ranks.
    if let Some(heavy) = case.analysis.collectives.heavy.get(&series.object) {
        culprits.retain(|process| heavy.contains_key(process));
        if culprits.is_empty() {
            culprits.extend(heavy.keys());
        }
    }
    let most = series.uneven_most / uneven.count;
    let usual = series.uneven_usual / uneven.count;
    let more = match usual {
        0 => format!("{}, while others brought nothing,", text::bytes(most)),
        _ => format!("{} the data of a typical rank", text::ratio(most as f64 / usual as f64)),
    };
    let (who, call) = (case.subject(&culprits), series.call.name());
    Some(Draft {
        summary: format!("{who} brought {more} to {call}{}.", case.on(series.object)),
        evidence: vec![format!(
            "In {}, {}, the heaviest rank brought {} a call and a typical one {}.",
            text::plural(uneven.count, "call"),
            words::when(uneven.span),
            text::bytes(most),
            text::bytes(usual),
        )],
        advice: format!(
            "Spread the data evenly over the {}: {} each.",
            text::plural(series.ranks.into(), "rank"),
            text::bytes(uneven.bytes / uneven.count / u64::from(series.ranks)),
        ),
        layer: Some(Layer::MpiIo),
        loss,
        ..Draft::default()
    })
}
