//! How many threads it pays to keep busy.

/// What torchrun, Open MPI and MPICH call the number of ranks on this host.
const LOCAL_RANKS: [&str; 3] = ["LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"];
/// msrun announces only the ranks of all hosts. Unless told otherwise, it starts this many on each.
const MSRUN_LOCAL_RANKS: usize = 8;

/// The cores that this process may use, by its affinity and its cgroup's quota.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// This process's share of the [`cores`], if a launcher has started other ranks on the same host.
pub fn rank_cores() -> usize {
    let ranks = local_ranks(|name| std::env::var(name).ok());
    share(cores(), mindrecord_os::affinities(), ranks)
}

fn local_ranks(variable: impl Fn(&str) -> Option<String>) -> usize {
    let number = |name: &str| variable(name)?.trim().parse::<usize>().ok().filter(|&ranks| ranks > 0);
    let of_msrun = || number("MS_WORKER_NUM").map(|ranks| ranks.min(MSRUN_LOCAL_RANKS));
    LOCAL_RANKS.into_iter().find_map(number).or_else(of_msrun).unwrap_or(1)
}

fn share(cores: usize, affinities: Option<(usize, usize)>, ranks: usize) -> usize {
    let of_all_ranks = match affinities {
        // An affinity may be this rank's alone, while a quota, which is below it, is that of all ranks.
        Some((own, host)) if cores >= own => host.max(own),
        _ => cores,
    };
    (of_all_ranks / ranks).clamp(1, cores)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_the_host_the_container_or_the_quota() {
        assert_eq!(share(192, Some((192, 192)), 8), 24);
        assert_eq!(share(96, Some((96, 96)), 8), 12);
        assert_eq!(share(64, Some((192, 192)), 8), 8);
        assert_eq!(share(2, None, 8), 1);
    }

    #[test]
    fn a_rank_that_is_bound_to_its_cores_keeps_them() {
        assert_eq!(share(24, Some((24, 192)), 8), 24);
        assert_eq!(share(48, Some((48, 192)), 8), 24);
        assert_eq!(share(4, Some((4, 192)), 1), 4);
    }

    #[test]
    fn each_launcher_is_understood() {
        let under = |set: &[(&str, &str)]| {
            local_ranks(|name| set.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
        };
        assert_eq!(under(&[]), 1);
        assert_eq!(under(&[("LOCAL_WORLD_SIZE", "4"), ("MS_WORKER_NUM", "64")]), 4);
        assert_eq!(under(&[("OMPI_COMM_WORLD_LOCAL_SIZE", "16")]), 16);
        assert_eq!(under(&[("MS_WORKER_NUM", "2")]), 2);
        assert_eq!(under(&[("MS_WORKER_NUM", "64")]), 8);
        assert_eq!(under(&[("LOCAL_WORLD_SIZE", "0")]), 1);
    }
}
