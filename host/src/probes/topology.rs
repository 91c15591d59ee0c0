//! Which SMs form a TPC, and which a GPC?

use super::{Scope, l2};
use crate::analysis::groups::{self, Groups};
use crate::error::settled;
use crate::{Error, Result};

/// Records the TPCs and the GPCs.
pub fn probe(scope: &mut Scope) -> Result<()> {
    let (tpcs, gpcs) = (tpcs(scope), gpcs(scope));
    scope.add_groups("tpc", "tpc.count", tpcs);
    scope.add_groups("gpc", "gpc.count", gpcs);
    Ok(())
}

/// The SMs that clusters of these sizes tie together. CUDA keeps each cluster within a GPC.
pub fn clustered(scope: &mut Scope, sizes: &[u32]) -> Result<Groups> {
    let launches = sizes.iter().map(|&size| scope.backend.clusters(size)).collect::<Result<Vec<_>>>()?;
    Ok(groups::connected(launches.into_iter().flatten()))
}

/// The SMs of a TPC share one way to L2, so their mean latencies agree, where other SMs' differ by
/// cycles. Distant SMs can agree by chance, so only those that a cluster of two joins are compared,
/// or with no clusters, those with adjacent ids.
fn tpcs(scope: &mut Scope) -> Result<Groups> {
    const TOLERANCE: f64 = 0.5;
    scope.known("l2.latency")?;
    let sms = scope.backend.sms().to_vec();
    let latencies =
        scope.run.series.get(l2::BY_SM).and_then(|series| series.numbers("latency")).unwrap_or_default();
    let candidates = match clustered(scope, &[2]) {
        Ok(pairs) if pairs.concat().len() == sms.len() => pairs,
        Ok(_) | Err(Error::Unsupported(_)) => vec![sms.clone()],
        Err(error) => return Err(error),
    };
    let latency =
        |sm| sms.iter().zip(&latencies).find(|(id, _)| **id == sm).map_or(f64::NAN, |(_, latency)| *latency);
    groups::equal_runs(&candidates, latency, TOLERANCE)
        .ok_or_else(|| Error::Inconclusive("latency to L2 does not sort the SMs into equal groups".into()))
}

/// Clusters reach only a part of some GPCs. The groups that share a constant L1.5 have every SM,
/// and are the GPCs if each holds exactly one of those parts.
fn gpcs(scope: &mut Scope) -> Result<Groups> {
    let parts = clustered(scope, &[3, 4, 8])?;
    scope.known("const.l15.count")?;
    let sharing = scope.run.groups["const.l15"].clone();
    settled!(
        parts.len() == sharing.len() && groups::nested(&parts, &sharing),
        "clusters and constant caches group the SMs differently"
    );
    Ok(sharing)
}
