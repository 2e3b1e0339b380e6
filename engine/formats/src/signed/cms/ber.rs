//! CMS may be in BER, and the library of its structures reads all of only DER.

use zeroize::Zeroizing;

use crate::signed::{Error, Result};

pub fn to_der(ber: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
    picnic_algorithms::ber_to_der(ber, "the CMS message").map_err(Error::new)
}
