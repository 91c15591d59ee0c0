//! What is usual among the cards of one model. A card has one vote, however often it was measured.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::Card;
use super::entry::{Entry, Label};
use crate::catalogue::device;
use crate::report::Status;

/// A fact's id and, if it is of a pair of GPUs, the slot of the first. Within a machine, some pairs may
/// be bridged and others not, so a pair is held only to the same pair of other machines.
type Key = (&'static str, Option<u32>);

fn key(label: &Label, card: &Card) -> Key {
    (label.id, label.is_of_a_pair.then_some(card.slot))
}

/// The runs of each card. A run with no UUID is a card of its own.
pub fn by_card<'a>(runs: &[&'a Card]) -> Vec<Vec<&'a Card>> {
    let mut cards: IndexMap<Result<&str, usize>, Vec<&Card>> = IndexMap::new();
    for (position, &run) in runs.iter().enumerate() {
        cards.entry(run.identity.uuid.as_deref().ok_or(position)).or_default().push(run);
    }
    cards.into_values().collect()
}

/// The cards that list a fact.
#[derive(Default)]
struct Tally<'a> {
    /// A value from each that has any.
    votes: Vec<&'a Entry>,
    /// How many have none.
    abstentions: usize,
    /// Whether any says that it was measured, and left unknown against expectation.
    is_in_doubt: bool,
    /// Whether any says that it could not be measured.
    is_skipped: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Medians {
    /// Each fact that has a value in at least half of the cards that list it.
    entries: IndexMap<Key, Entry>,
    /// Those of them that several cards voted on.
    shared: HashSet<Key>,
    /// For each request, the facts that at least half of the cards answered it with.
    usual: HashSet<(&'static str, &'static str)>,
    /// The facts that have no median because too many cards left them unknown.
    pub in_doubt: Vec<&'static str>,
    /// Those that have none because too many cards skipped them.
    pub skipped: Vec<&'static str>,
    /// The facts of which only one card has a value, and so is its own median.
    pub lone: Vec<&'static str>,
}

impl Medians {
    /// `cards` has the runs of each card.
    pub fn of(cards: &[Vec<&Card>]) -> Self {
        let mut tallies: IndexMap<Key, Tally> = IndexMap::new();
        for runs in cards {
            let mut own: IndexMap<Key, Tally> = IndexMap::new();
            for run in runs {
                for entry in &run.entries {
                    own.entry(key(entry.label, run)).or_default().votes.push(entry);
                }
                for gap in &run.gaps {
                    let tally = own.entry(key(gap.label, run)).or_default();
                    tally.is_in_doubt |= gap.is_a_doubt();
                    tally.is_skipped |= gap.label.status == Status::Skipped;
                }
            }
            for (key, Tally { mut votes, is_in_doubt, is_skipped, .. }) in own {
                let tally = tallies.entry(key).or_default();
                tally.abstentions += usize::from(votes.is_empty());
                tally.is_in_doubt |= is_in_doubt;
                tally.is_skipped |= is_skipped;
                tally.votes.extend(middle(&mut votes));
            }
        }
        let mut medians = Self { usual: usual(cards), ..Self::default() };
        for (key @ (id, _), Tally { mut votes, abstentions, is_in_doubt, is_skipped }) in tallies {
            match middle(&mut votes).filter(|_| votes.len() >= abstentions) {
                Some(median) => {
                    medians.entries.insert(key, *median);
                    medians.shared.extend((votes.len() > 1).then_some(key));
                    medians.lone.extend((votes.len() == 1 && cards.len() > 1).then_some(id));
                }
                None if is_in_doubt => medians.in_doubt.push(id),
                None => medians.skipped.extend(is_skipped.then_some(id)),
            }
        }
        for ids in [&mut medians.lone, &mut medians.in_doubt, &mut medians.skipped] {
            ids.sort_unstable();
            ids.dedup();
        }
        medians
    }

    /// The values that a run is held to.
    pub fn expected_of(&self, card: &Card) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|((_, slot), _)| slot.is_none_or(|slot| slot == card.slot)).map(|it| it.1)
    }

    /// Whether another card has a say in any value that a run is held to. Every map has the clock, whatever
    /// it was asked for, so that does not count.
    pub fn has_a_witness(&self, card: &Card) -> bool {
        let labels = card.entries.iter().map(|entry| entry.label);
        labels
            .filter(|label| label.id != device::CLOCK.id)
            .any(|label| self.shared.contains(&key(label, card)))
    }

    /// Whether runs of the same request as this one have the fact. A missing peer is a matter for the
    /// count of its host's GPUs.
    pub fn was_asked(&self, card: &Card, fact: &Label) -> bool {
        !fact.is_of_a_pair && self.usual.contains(&(card.asked, fact.id))
    }

    /// The median of a fact that is not of a pair.
    pub fn get(&self, id: &'static str) -> Option<&Entry> {
        self.entries.get(&(id, None))
    }
}

/// Of two middle values the better one stands, so that a slow card cannot drag its one sibling's down.
fn middle<'a>(votes: &mut [&'a Entry]) -> Option<&'a Entry> {
    let better = votes.first()?.label.rule.direction().unwrap_or(1.0);
    let merit = |entry: &Entry| better * entry.judged().value;
    Some(votes.select_nth_unstable_by(votes.len() / 2, |a, b| merit(a).total_cmp(&merit(b))).1)
}

fn usual(cards: &[Vec<&Card>]) -> HashSet<(&'static str, &'static str)> {
    let (mut asked, mut answered) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
    for runs in cards {
        for request in runs.iter().map(|run| run.asked).collect::<HashSet<_>>() {
            *asked.entry(request).or_default() += 1;
        }
        let answers = runs.iter().flat_map(|run| run.entries.iter().map(|entry| (run.asked, entry.label.id)));
        for answer in answers.collect::<HashSet<_>>() {
            *answered.entry(answer).or_default() += 1;
        }
    }
    answered.into_iter().filter(|((request, _), count)| 2 * count >= asked[request]).map(|it| it.0).collect()
}

impl Serialize for Medians {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = |&(id, slot): &Key| slot.map_or(id.into(), |slot| format!("gpu{slot}.{id}"));
        serializer.collect_map(self.entries.iter().map(|(key, entry)| (name(key), entry.judged())))
    }
}
