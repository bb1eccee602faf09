//! Chooses vector instructions at run time.

/// The vector instructions to use. Only [`Cpu::detect`] can turn any on, which is what makes the kernels safe.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpu {
    vectors: bool,
}

impl Cpu {
    /// The plain version of every kernel.
    #[cfg(test)]
    pub const PLAIN: Self = Self { vectors: false };

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let vectors = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        #[cfg(not(target_arch = "x86_64"))]
        let vectors = cfg!(target_feature = "neon");
        Self { vectors }
    }

    /// Whether there is AVX2 with FMA and BMI on x86-64, or NEON on Arm.
    #[inline(always)]
    pub fn has_vectors(self) -> bool {
        self.vectors
    }

    /// Runs plain code, compiled for the widest vectors at hand. Mark it and all that it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.vectors {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
            fn wide<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: `detect` found these features.
            return unsafe { wide(work) };
        }
        work()
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::detect()
    }
}
