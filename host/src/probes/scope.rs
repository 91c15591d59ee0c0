//! What a probe works with.

use crate::analysis::groups::Groups;
use crate::analysis::{Center, Laps, Stats};
use crate::catalogue::{self, CacheFacts, Declaration, topics};
use crate::experiment::{Backend, Experiment};
use crate::gpu::Gpu;
use crate::report::{Answer, Fact, Run, Series, Status, Unit};
use crate::{Error, Result};

/// A backend to ask, and a run to record the answers in.
pub struct Scope<'a> {
    /// Runs latency experiments.
    pub backend: &'a mut dyn Backend,
    /// The GPU behind the backend, for probes that time kernels of their own.
    pub gpu: Option<&'a Gpu>,
    /// What is known so far.
    pub run: &'a mut Run,
    /// Which figure stands for a set of samples.
    pub center: Center,
    /// Multiplies the number of samples.
    pub effort: u32,
}

/// The id of the series that has a fact's value from each SM.
pub(super) fn by_sm(fact: impl AsRef<str>) -> String {
    format!("{}_by_sm", fact.as_ref())
}

impl<'a> Scope<'a> {
    /// A scope with the default effort.
    pub fn new(backend: &'a mut dyn Backend, gpu: Option<&'a Gpu>, run: &'a mut Run) -> Self {
        Self { backend, gpu, run, center: Center::default(), effort: 1 }
    }

    /// The GPU, with all its memory, or the reason to skip a probe that needs one.
    pub fn gpu(&mut self) -> Result<&'a Gpu> {
        self.backend.release()?;
        self.gpu.ok_or_else(|| Error::Unsupported("a model has only the latencies of loads".into()))
    }

    /// Times each load of `laps` laps round each chain. The chains may run at the same time.
    pub fn laps_of(&mut self, chains: impl IntoIterator<Item = Experiment>, laps: u32) -> Result<Vec<Laps>> {
        let batch: Vec<Experiment> = chains.into_iter().map(|chain| chain.traced(laps)).collect();
        let samples = self.backend.run_batch(&batch)?.into_iter().zip(batch);
        Ok(samples
            .map(|(sample, chain)| {
                Laps::new(sample.cycles, chain.link_count() as usize, sample.first_step as usize)
            })
            .collect())
    }

    /// The same for one chain, with the device to itself.
    pub fn laps(&mut self, chain: Experiment, laps: u32) -> Result<Laps> {
        Ok(self.laps_of([chain], laps)?.swap_remove(0))
    }

    /// The value of a fact that an earlier probe should have found, or else why there is none.
    pub fn known(&self, id: impl AsRef<str>) -> Result<f64> {
        let id = id.as_ref();
        self.run.value(id).ok_or_else(|| match self.run.facts.get(id) {
            Some(Fact { status: Status::Skipped, reason: Some(reason), .. }) => {
                Error::Unsupported(reason.clone())
            }
            _ => Error::Inconclusive(format!("it needs {id}, which is not known")),
        })
    }

    /// The same for a size or a count.
    pub fn known_size(&self, id: impl AsRef<str>) -> Result<u64> {
        self.known(id).map(|value| value as u64)
    }

    /// A measured size of L2, or else the driver's. It is for bounding a search, and never an answer.
    pub(super) fn l2_bound(&self, size: &Declaration) -> Result<u64> {
        self.known_size(size).or_else(|doubt| self.backend.limits().l2.ok_or(doubt))
    }

    /// The size and the line of a cache.
    pub(super) fn size_and_line(&self, cache: &CacheFacts) -> Result<(u64, u64)> {
        Ok((self.known_size(cache.size)?, self.known_size(cache.line)?))
    }

    /// The groups of SMs that the fact `count` counts.
    pub(super) fn known_groups(&self, count: &Declaration) -> Result<Groups> {
        self.known(count)?;
        Ok(count.groups.and_then(|id| self.run.groups.get(id)).cloned().unwrap_or_default())
    }

    /// Records a fact, which names the series `evidence` if that was recorded.
    pub(super) fn record_from(&mut self, fact: &'static Declaration, answer: Result<Answer>, evidence: &str) {
        let evidence = self.run.series.contains_key(evidence).then(|| evidence.into());
        self.run.record(fact, Answer::from(answer).or_from_series(evidence));
    }

    /// Records groups of SMs, and the fact that counts them. If that is unknown, it names the series `evidence`.
    pub(super) fn record_groups(
        &mut self,
        count: &'static Declaration,
        groups: Result<Groups>,
        evidence: &str,
    ) {
        match &groups {
            Ok(groups) => self.run.record(count, Answer::exact(groups.len() as u64)),
            Err(doubt) => self.record_from(count, Err(doubt.clone()), evidence),
        }
        self.run.groups.extend(count.groups.map(String::from).zip(groups.ok()));
    }

    /// Up to `count` SMs from all over the chip, for a latency that depends on where the SM is.
    pub(super) fn some_sms(&self, count: usize) -> Vec<u32> {
        let sms = self.backend.sms();
        let count = count.min(sms.len());
        (0..count).map(|pick| sms[pick * sms.len() / count]).collect()
    }

    /// Measures on some SMs in turn, and returns each one's cycles. The series is [`by_sm`].
    pub(super) fn on_some_sms(
        &mut self,
        fact: &str,
        count: usize,
        mut measure: impl FnMut(&mut Self, u32) -> Result<f64>,
    ) -> Result<Vec<f64>> {
        let sms = self.some_sms(count);
        let cycles = sms.iter().map(|&sm| measure(self, sm)).collect::<Result<Vec<_>>>()?;
        let rows = sms.iter().zip(&cycles).map(|(&sm, &cycles)| [sm.into(), cycles]);
        let columns = [("sm", Unit::None), ("time", Unit::Cycles)];
        self.run.add_series(by_sm(fact), Series::new(format!("{fact}, from some SMs"), columns, rows));
        Ok(cycles)
    }

    /// The same, and answers with their median.
    pub(super) fn median_over_sms(
        &mut self,
        fact: &Declaration,
        count: usize,
        measure: impl FnMut(&mut Self, u32) -> Result<f64>,
    ) -> Result<(Stats, Answer)> {
        let stats = Stats::of(&self.on_some_sms(fact.id, count, measure)?).expect("there is an SM");
        Ok((stats, Answer::sampled(stats, self.center).from_series(by_sm(fact))))
    }

    /// Gives each unknown fact that names no series the last one that was recorded for its topic.
    pub(super) fn link_evidence(&mut self) {
        let Run { facts, series, .. } = self.run;
        for (id, fact) in facts.iter_mut().filter(|(_, fact)| fact.status == Status::Unknown) {
            let topic = catalogue::find(id).map(|fact| fact.topic);
            // A level's series may be filed under the subject that it is a part of, as `icache.sweep` is.
            let is_near = |series: &&String| {
                topic.zip(topics::of_series(series)).is_some_and(|(own, other)| own.is_within(other))
            };
            let latest = || series.keys().rfind(is_near).cloned();
            fact.series = fact.series.take().or_else(latest);
        }
    }
}
