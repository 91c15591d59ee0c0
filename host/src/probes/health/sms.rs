//! Holds each SM's results to the CPU's, and its time to its siblings'.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Checkup, REPLACE, steadily};
use crate::Result;
use crate::analysis::median;
use crate::catalogue::health;
use crate::error::doubt_unless;
use crate::gpu::{Calculator, Gpu, SmScore, Work};
use crate::report::terminal::verdict::some_of;
use crate::report::{Answer, Run, Series, Unit};

/// How long each kind of work runs in a launch: for tens of rounds.
const STAY: Duration = Duration::from_millis(5);
const LAUNCHES: usize = 3;
/// How many percent an SM may lag behind the median. Each GPC has a clock of its own, a percent or two apart.
const MOST_LAG: f64 = 10.0;
const SERIES: &str = "health.sms";
/// The name of each of [`Work::ALL`].
const NAMES: [&str; 3] = ["integer", "f32", "f64"];

/// The SMs that have given a wrong result, for each kind of work.
#[derive(Default)]
pub struct WrongSms([BTreeSet<u32>; 3]);

impl WrongSms {
    pub fn add(&mut self, scores: &[SmScore]) {
        for score in scores.iter().filter(|score| score.wrong > 0) {
            self.0[score.work as usize].insert(score.sm);
        }
    }

    pub fn count(&self) -> Answer {
        Answer::exact(BTreeSet::from_iter(self.0.iter().flatten()).len() as u64)
    }
}

pub fn test(checkup: &mut Checkup, gpu: &Gpu) -> Result<()> {
    let (mut calculator, mut met) = (Calculator::new(gpu)?, BTreeSet::new());
    let Checkup { run, wrong_sms, .. } = checkup;
    let measure = |run: &mut Run| {
        let mut times: BTreeMap<u32, [f64; 3]> = BTreeMap::new();
        for _ in 0..LAUNCHES {
            let scores = calculator.time(STAY)?;
            wrong_sms.add(&scores);
            for SmScore { sm, work, nanoseconds, .. } in scores {
                let fastest = &mut times.entry(sm).or_insert([f64::INFINITY; 3])[work as usize];
                *fastest = fastest.min(nanoseconds as f64);
                met.insert(sm);
            }
        }
        record_times(times, run)
    };
    let timed =
        steadily(gpu, run, measure, |run| run.value(health::SMS_LAG).is_some_and(|lag| lag > MOST_LAG));
    if !met.is_empty() {
        run.record(health::SMS_TESTED, Answer::exact(met.len() as u64));
        run.record(health::SMS_WRONG, wrong_sms.count());
        if let missed @ 1.. = (gpu.info().sms as usize).saturating_sub(met.len()) {
            checkup.remark(
                "not_checked",
                health::SMS_TESTED,
                format!("{missed} of the SMs ran none of our blocks."),
            );
        }
    }
    timed?;
    name_the_slow(checkup);
    Ok(())
}

fn record_times(mut times: BTreeMap<u32, [f64; 3]>, run: &mut Run) -> Result<()> {
    times.retain(|_, times| times.iter().all(|time| time.is_normal()));
    doubt_unless!(times.len() > 2, "too few SMs were timed to tell which is slow");
    let rows = times.iter().map(|(&sm, &[integer, single, double])| [sm.into(), integer, single, double]);
    let [integer, single, double] = NAMES.map(|name| (name, Unit::Nanoseconds));
    let series =
        Series::new("A round of arithmetic on each SM", [("sm", Unit::None), integer, single, double], rows);
    let most = NAMES.iter().flat_map(|name| lags(&series, name)).map(|(_, lag)| lag).fold(0.0, f64::max);
    run.record(health::SMS_LAG, Answer::measured(most).from_series(SERIES));
    run.add_series(SERIES, series.in_background());
    Ok(())
}

/// Each SM, and by how many percent its time in this column exceeds the median.
fn lags(series: &Series, name: &str) -> impl Iterator<Item = (u32, f64)> {
    let [sms, times] = ["sm", name].map(|column| series.numbers(column).unwrap_or_default());
    let median = median(&times);
    sms.into_iter().zip(times).map(move |(sm, time)| (sm as u32, 100.0 * (time / median - 1.0)))
}

fn name_the_slow(checkup: &mut Checkup) {
    for name in NAMES {
        let slow = lags(&checkup.run.series[SERIES], name).filter(|&(_, lag)| lag > MOST_LAG);
        let (sms, lags): (Vec<u32>, Vec<f64>) = slow.unzip();
        if let Some(most) = lags.into_iter().reduce(f64::max) {
            let message = format!(
                "{} took up to {most:.0}% longer than the median over {name} arithmetic.",
                named(&sms)
            );
            checkup.find(
                "slow_sm",
                health::SMS_LAG,
                message,
                "If a second run names the same, replace the card.",
            );
        }
    }
}

/// Gives the findings for all that was calculated, alone or under load.
pub fn name_the_wrong(checkup: &mut Checkup) {
    for (work, name) in Work::ALL.into_iter().zip(NAMES) {
        let sms = Vec::from_iter(checkup.wrong_sms.0[work as usize].iter().copied());
        if !sms.is_empty() {
            let message = format!("{} gave wrong results in {name} arithmetic.", named(&sms));
            checkup.find("wrong_sm", health::SMS_WRONG, message, REPLACE);
        }
    }
}

/// Such as "SM 7" or "SMs 7, 8".
fn named(sms: &[u32]) -> String {
    let ids = Vec::from_iter(sms.iter().map(u32::to_string));
    format!(
        "SM{} {}",
        if sms.len() == 1 { "" } else { "s" },
        some_of(&Vec::from_iter(ids.iter().map(String::as_str)))
    )
}
