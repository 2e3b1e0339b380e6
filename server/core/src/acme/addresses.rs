//! Which addresses validation may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// What leads back to this host, stays on its link, or is no single host.
static LOCAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    parse(&[
        "0.0.0.0/8",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "224.0.0.0/3",
        "::/127",
        "fe80::/10",
        "ff00::/8",
    ])
});

/// Where clouds hand out a host's credentials.
static METADATA: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    parse(&[
        // Most clouds, and the containers of AWS.
        "169.254.169.254/32",
        "169.254.170.2/32",
        "169.254.170.23/32",
        "fd00:ec2::/32",
        // Alibaba, Azure, Google, Linode, Oracle and Scaleway.
        "100.100.100.200/32",
        "168.63.129.16/32",
        "fd20:ce::254/128",
        "fd00:a9fe:a9fe::1/128",
        "192.0.0.192/32",
        "fd00:c1::a9fe:a9fe/128",
        "fd00:42::42/128",
    ])
});

/// The addresses that validation may connect to.
#[derive(Clone, Default)]
pub struct AddressFilter {
    allowed: Vec<IpNet>,
}

impl AddressFilter {
    /// Allows only these ranges. With none, it allows public and private addresses, but not
    /// loopback, link-local or metadata ones.
    pub fn new(allowed: Vec<IpNet>) -> Self {
        Self { allowed }
    }

    /// Returns whether validation may connect to `address`.
    pub fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let is_in = |ranges: &[IpNet]| {
            let mut forms = [Some(address), carried_ipv4(address)].into_iter().flatten();
            forms.any(|form| ranges.iter().any(|range| range.contains(&form)))
        };
        if is_in(&METADATA) {
            // A wide range was hardly meant to take these in.
            self.allowed.contains(&address.into())
        } else if self.allowed.is_empty() {
            !is_in(&LOCAL)
        } else {
            self.allowed.iter().any(|range| range.contains(&address))
        }
    }
}

/// Returns the IPv4 address to which a translator or a tunnel would take this one.
fn carried_ipv4(address: IpAddr) -> Option<IpAddr> {
    let IpAddr::V6(address) = address else {
        return None;
    };
    let at = |shift: u32| Ipv4Addr::from_bits((Ipv6Addr::to_bits(address) >> shift) as u32).into();
    match address.segments() {
        // NAT64 (RFC 6052 and 8215), and the older compatible and translated forms.
        [0x64, 0xff9b, ..] | [0, 0, 0, 0, 0 | 0xffff, 0, ..] => Some(at(0)),
        // 6to4 (RFC 3056).
        [0x2002, ..] => Some(at(80)),
        _ => None,
    }
}

fn parse(ranges: &[&str]) -> Vec<IpNet> {
    let parse = |range: &&str| range.parse().expect("each is well formed");
    ranges.iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns those of `addresses` that pass.
    fn passing(allowed: &[&str], addresses: &str) -> String {
        let filter = AddressFilter::new(parse(allowed));
        let passes = |address: &&str| filter.allows(address.parse().unwrap());
        let passing: Vec<_> = addresses.split_whitespace().filter(passes).collect();
        passing.join(" ")
    }

    #[test]
    fn by_default_public_and_private_addresses_pass() {
        let addresses = "192.0.2.1 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 2001:db8::1 fd12::1 \
                         ::ffff:10.0.0.1 64:ff9b::192.0.2.1 2002:c000:201::1";
        assert_eq!(passing(&[], addresses), addresses);
    }

    #[test]
    fn by_default_no_local_or_metadata_address_passes_in_any_form() {
        let addresses = "127.0.0.1 127.255.255.254 0.0.0.0 0.1.2.3 169.254.0.1 169.254.169.254 \
                         224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 febf::1 ff02::1 \
                         100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd20:ce::254 \
                         ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 ::ffff:0:127.0.0.1 \
                         64:ff9b::127.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::100.100.100.200 \
                         2002:7f00:1:: 2002:a9fe:a9fe::1";
        assert_eq!(passing(&[], addresses), "");
    }

    #[test]
    fn with_a_list_only_its_ranges_pass() {
        let addresses =
            "127.0.0.1 ::ffff:127.0.0.2 ::1 10.1.0.1 10.2.0.1 192.0.2.1 64:ff9b::10.1.0.1";
        assert_eq!(
            passing(&["127.0.0.0/8", "10.1.0.0/16"], addresses),
            "127.0.0.1 ::ffff:127.0.0.2 10.1.0.1"
        );
    }

    #[test]
    fn a_metadata_address_passes_only_if_it_is_listed_alone() {
        let addresses = "100.100.100.200 100.100.100.201 169.254.169.254 fd00:ec2::254";
        assert_eq!(
            passing(&["0.0.0.0/0", "::/0"], addresses),
            "100.100.100.201"
        );
        assert_eq!(
            passing(&["100.100.100.200/32"], addresses),
            "100.100.100.200"
        );
    }
}
