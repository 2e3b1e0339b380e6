//! Choosing the lane type at run time.

use std::fmt;
use std::str::FromStr;

#[cfg(target_arch = "aarch64")]
use crate::neon;
use crate::portable::Scalar;
use crate::{Lanes, wipe};
#[cfg(target_arch = "x86_64")]
use crate::{avx2, avx512};

/// A family of CPU instructions that the engine is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// One lane in plain 64-bit code, on any CPU.
    Portable,
    /// Four lanes; needs AVX2, BMI1 and BMI2.
    Avx2,
    /// Eight lanes; needs AVX-512 F, BW and VL as well.
    Avx512,
    #[cfg(feature = "wide-portable")]
    #[doc(hidden)]
    Portable4,
    #[cfg(feature = "wide-portable")]
    #[doc(hidden)]
    Portable8,
    /// The lanes of [`Tier::Avx512`], with GFNI for the matrices of ZKB++.
    Avx512Gfni,
    /// Two lanes, on AArch64.
    Neon,
    /// The lanes of [`Tier::Neon`], with the SHA3 instructions.
    NeonSha3,
}

/// The tiers to choose from on this architecture, for an error.
const CHOICES: &str = if cfg!(target_arch = "aarch64") {
    "neon-sha3, neon or portable"
} else {
    "avx512-gfni, avx512, avx2 or portable"
};

impl Tier {
    /// Every tier of this build, whether or not this CPU has it.
    pub const ALL: &[Self] = &[
        Self::Portable,
        Self::Avx2,
        Self::Avx512,
        Self::Avx512Gfni,
        #[cfg(target_arch = "aarch64")]
        Self::Neon,
        #[cfg(target_arch = "aarch64")]
        Self::NeonSha3,
        #[cfg(feature = "wide-portable")]
        Self::Portable4,
        #[cfg(feature = "wide-portable")]
        Self::Portable8,
    ];

    /// The fastest tier that this CPU has.
    pub fn best() -> Self {
        [
            Self::Avx512Gfni,
            Self::Avx512,
            Self::Avx2,
            Self::NeonSha3,
            Self::Neon,
        ]
        .into_iter()
        .find(|tier| tier.is_available())
        .unwrap_or(Self::Portable)
    }

    /// Whether this CPU can run the tier.
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::detected(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::detected(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Gfni => avx512::gfni_detected(),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 | Self::Avx512Gfni => false,
            #[cfg(target_arch = "aarch64")]
            Self::Neon => neon::detected(),
            #[cfg(target_arch = "aarch64")]
            Self::NeonSha3 => neon::sha3_detected(),
            #[cfg(not(target_arch = "aarch64"))]
            Self::Neon | Self::NeonSha3 => false,
            Self::Portable => true,
            #[cfg(feature = "wide-portable")]
            Self::Portable4 | Self::Portable8 => true,
        }
    }

    /// The name used in settings and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Avx512Gfni => "avx512-gfni",
            Self::Neon => "neon",
            Self::NeonSha3 => "neon-sha3",
            #[cfg(feature = "wide-portable")]
            Self::Portable4 => "portable4",
            #[cfg(feature = "wide-portable")]
            Self::Portable8 => "portable8",
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Tier {
    type Err = TierError;

    fn from_str(text: &str) -> Result<Self, TierError> {
        let bare = |name: &str| name.trim().to_ascii_lowercase().replace(['-', '_'], "");
        let tier = Self::ALL
            .iter()
            .find(|tier| bare(tier.name()) == bare(text));
        tier.copied().ok_or(TierError::Unknown)
    }
}

/// Why a tier cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TierError {
    /// The name is not that of a tier.
    #[error("unknown CPU tier; use {CHOICES}")]
    Unknown,
    /// This CPU lacks the instructions.
    #[error("this CPU cannot run the {0} tier; the best that it has is {best}", best = Tier::best())]
    Unavailable(Tier),
}

/// A computation that is written once for every lane type.
pub trait Kernel {
    /// What it returns.
    type Output;

    /// Runs it. Mark the implementation `#[inline(always)]`.
    fn run<L: Lanes>(self) -> Self::Output;
}

/// Proof that this CPU has a tier.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Tier);

impl Cpu {
    /// Returns a `Cpu` that runs `tier`.
    ///
    /// # Errors
    /// Fails if this CPU lacks the tier.
    pub fn new(tier: Tier) -> Result<Self, TierError> {
        if tier.is_available() {
            Ok(Self(tier))
        } else {
            Err(TierError::Unavailable(tier))
        }
    }

    /// The fastest tier of this CPU.
    pub fn best() -> Self {
        Self(Tier::best())
    }

    /// The tier that [`Cpu::run`] uses.
    pub fn tier(self) -> Tier {
        self.0
    }

    /// Runs `kernel` on this tier's lanes.
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Tier::Avx2 => enter::<avx2::Avx2, K>(kernel),
            #[cfg(target_arch = "x86_64")]
            Tier::Avx512 | Tier::Avx512Gfni => enter::<avx512::Avx512, K>(kernel),
            #[cfg(target_arch = "aarch64")]
            Tier::Neon => enter::<neon::Neon, K>(kernel),
            #[cfg(target_arch = "aarch64")]
            Tier::NeonSha3 => enter::<neon::NeonSha3, K>(kernel),
            #[cfg(feature = "wide-portable")]
            Tier::Portable4 => enter::<crate::portable::Portable<4>, K>(kernel),
            #[cfg(feature = "wide-portable")]
            Tier::Portable8 => enter::<crate::portable::Portable<8>, K>(kernel),
            Tier::Portable => enter::<Scalar, K>(kernel),
            #[cfg(not(target_arch = "x86_64"))]
            Tier::Avx2 | Tier::Avx512 | Tier::Avx512Gfni => unavailable(),
            #[cfg(not(target_arch = "aarch64"))]
            Tier::Neon | Tier::NeonSha3 => unavailable(),
        }
    }

    /// Calls `body`, then clears what it left on the stack and in vector registers, even if it
    /// panics.
    pub fn scrubbed<R>(body: impl FnOnce() -> R) -> R {
        struct Scrub;

        impl Drop for Scrub {
            fn drop(&mut self) {
                // By the CPU and not by the tier in use: `memcpy` picks its own registers.
                #[cfg(target_arch = "x86_64")]
                // SAFETY: each call follows the detection of the instructions that it uses.
                unsafe {
                    if avx512::detected() {
                        avx512::clear_registers();
                    } else if avx2::detected() {
                        avx2::clear_registers();
                    }
                }
                #[cfg(target_arch = "aarch64")]
                if neon::detected() {
                    // SAFETY: it follows the detection of the instructions that it uses.
                    unsafe { neon::clear_registers() };
                }
                wipe::stack();
            }
        }

        let _scrub = Scrub;
        Scalar::outlined(body)
    }
}

fn unavailable() -> ! {
    unreachable!("a `Cpu` has only a tier that is available")
}

fn enter<L: Lanes, K: Kernel>(kernel: K) -> K::Output {
    L::outlined(
        #[inline(always)]
        || kernel.run::<L>(),
    )
}
