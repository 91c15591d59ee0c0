//! Sorts SMs into groups.

use super::median;

/// Groups of SM ids, each rising, in the order of their first ids.
pub type Groups = Vec<Vec<u32>>;

/// Merges groups that have a member in common.
pub(crate) fn connected(parts: impl IntoIterator<Item = Vec<u32>>) -> Groups {
    let mut groups = Groups::new();
    for mut part in parts {
        let touching: Groups =
            groups.extract_if(.., |group| group.iter().any(|sm| part.contains(sm))).collect();
        part.extend(touching.into_iter().flatten());
        part.sort_unstable();
        part.dedup();
        groups.push(part);
    }
    groups.sort();
    groups
}

/// Whether each of `parts` lies inside one of `groups`.
pub(crate) fn nested(parts: &[Vec<u32>], groups: &[Vec<u32>]) -> bool {
    parts.iter().all(|part| groups.iter().any(|group| part.iter().all(|sm| group.contains(sm))))
}

/// The latency that divides near from far, if the latencies fall into two well-separated modes.
pub fn divide(latencies: &[f64]) -> Option<f64> {
    const LEAST_GAP: f64 = 0.15;
    let mut sorted = latencies.to_vec();
    sorted.sort_by(f64::total_cmp);
    let tail = sorted.len() / 16;
    let widest = sorted[tail..sorted.len() - tail]
        .windows(2)
        .max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    (widest[1] - widest[0] > LEAST_GAP * sorted[0]).then(|| widest[0].midpoint(widest[1]))
}

/// Groups SMs by the addresses that are near them, given each SM's latency to the same addresses.
///
/// Every address must be near exactly one group. Where no SM has far addresses, there is one group.
pub fn by_nearness(sms: &[(u32, Vec<f64>)]) -> Option<Groups> {
    let mut groups: Vec<(Vec<bool>, Vec<u32>)> = Vec::new();
    for (sm, latencies) in sms {
        let limit = divide(latencies).unwrap_or(f64::INFINITY);
        let near: Vec<bool> = latencies.iter().map(|&latency| latency < limit).collect();
        let agrees =
            |other: &[bool]| 50 * other.iter().zip(&near).filter(|(a, b)| a != b).count() <= near.len();
        match groups.iter_mut().find(|(other, _)| agrees(other)) {
            Some((_, members)) => members.push(*sm),
            None => groups.push((near, vec![*sm])),
        }
    }
    let addresses = groups.first()?.0.len();
    let misfits = (0..addresses)
        .filter(|&address| groups.iter().filter(|(near, _)| near[address]).count() != 1)
        .count();
    (25 * misfits <= addresses).then(|| groups.into_iter().map(|(_, members)| members).collect())
}

/// Cuts `order` into groups of one size, the largest whose members all have the same latency. That is
/// judged against how much two SMs typically differ, so some groups may agree by chance.
pub fn equal_chunks(order: &[u32], latency: impl Fn(u32) -> f64) -> Option<Groups> {
    // With fewer groups, or with less between SMs than these, noise alone could do as well.
    const FEWEST_GROUPS: usize = 4;
    const LEAST_CYCLES: f64 = 1.0;
    const LEAST_RATIO: f64 = 6.0;
    let latencies: Vec<f64> = order.iter().map(|&sm| latency(sm)).collect();
    let distances =
        |sms: &[f64]| sms.iter().flat_map(|a| sms.iter().map(move |b| (a - b).abs())).collect::<Vec<_>>();
    let typical = median(&distances(&latencies));
    let is_cut_by = |&size: &usize| {
        let within = || latencies.chunks(size).flat_map(distances).fold(0.0, f64::max);
        order.len().is_multiple_of(size) && typical > (LEAST_RATIO * within()).max(LEAST_CYCLES)
    };
    let size = (2..order.len()).rev().find(is_cut_by)?;
    (order.len() >= FEWEST_GROUPS * size).then(|| connected(order.chunks(size).map(<[u32]>::to_vec)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_parts_become_one_group() {
        let groups = connected([vec![5, 1], vec![2, 3], vec![9, 7], vec![1, 7]]);
        assert_eq!(groups, [vec![1, 5, 7, 9], vec![2, 3]]);
        assert!(nested(&[vec![5, 9], vec![3]], &groups) && !nested(&[vec![1, 2]], &groups));
    }

    #[test]
    fn addresses_that_are_near_no_sm_leave_the_partitions_unknown() {
        let sees =
            |home: usize| (0..64).map(|address| if address % 2 == home { 200.0 } else { 400.0 }).collect();
        assert_eq!(by_nearness(&[(0, sees(0)), (1, sees(1)), (4, sees(0))]), Some(vec![vec![0, 4], vec![1]]));
        assert_eq!(by_nearness(&[(0, sees(0)), (4, sees(0))]), None);
        assert_eq!(by_nearness(&[(0, vec![200.0; 64]), (1, vec![210.0; 64])]), Some(vec![vec![0, 1]]));
    }

    #[test]
    fn groups_may_agree_by_chance_but_their_members_may_not_differ() {
        let count = |latencies: [f64; 8]| {
            equal_chunks(&[0, 1, 2, 3, 4, 5, 6, 7], |sm| 280.0 + latencies[sm as usize])
                .map(|groups| groups.len())
        };
        assert_eq!(count([0.0, 0.1, 0.0, 0.2, 5.0, 5.0, 9.0, 9.1]), Some(4));
        assert_eq!(count([0.0, 0.1, 0.0, 2.0, 5.0, 5.0, 9.0, 9.1]), None);
        assert_eq!(count([0.0, 0.0, 0.0, 0.0, 9.0, 9.0, 9.0, 9.0]), None);
        assert_eq!(count([0.0, 0.0, 0.9, 0.9, 0.0, 0.0, 0.9, 0.9]), None);
    }

    #[test]
    fn latencies_divide_at_a_wide_gap_and_not_at_a_narrow_one_or_at_a_few_outliers() {
        let modes = |far: f64, count: usize| divide(&[vec![200.0; 64 - count], vec![far; count]].concat());
        assert_eq!([modes(240.0, 32), modes(220.0, 32), modes(900.0, 3)], [Some(220.0), None, None]);
    }
}
