//! Ports and addresses.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use crate::Result;

/// A number, taken modulo 65536, or the name of a service.
pub fn port_number(port: &str) -> Result<u16> {
    if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) {
        let append = |number: u16, digit: u8| number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        return Ok(port.bytes().fold(0, append));
    }
    let name = CString::new(port)?;
    // SAFETY: zeros are valid hints, the name is terminated, and a success gives a list of IPv4 addresses, which
    // is read before it is freed.
    unsafe {
        let hints =
            libc::addrinfo { ai_family: libc::AF_INET, ai_socktype: libc::SOCK_STREAM, ..std::mem::zeroed() };
        let mut found = std::ptr::null_mut();
        if port.is_empty() || libc::getaddrinfo(std::ptr::null(), name.as_ptr(), &hints, &mut found) != 0 {
            return Err(format!("the port {port:?} is neither a number nor a known service").into());
        }
        let number = (*(*found).ai_addr.cast::<libc::sockaddr_in>()).sin_port;
        libc::freeaddrinfo(found);
        Ok(u16::from_be(number))
    }
}

/// In order of preference: loopback if that is what `server` says, and otherwise all interfaces.
pub fn to_listen_on(server: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    if server.eq_ignore_ascii_case("localhost") || server.parse().is_ok_and(is_loopback) {
        return Ok((server, port).to_socket_addrs()?.collect());
    }
    Ok(vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_numbers_modulo_65536_or_services() {
        assert_eq!(
            ["0", "65535", "77770", "ssh"].map(|port| port_number(port).unwrap()),
            [0, 65535, 12234, 22]
        );
        for bad in ["", "-1", "12a", "no-such-service"] {
            assert!(port_number(bad).unwrap_err().to_string().contains("neither a number"), "{bad}");
        }
    }

    #[test]
    fn a_loopback_server_is_not_exposed() {
        for server in ["localhost", "127.0.0.1", "127.0.0.2", "::1"] {
            let addresses = to_listen_on(server, 7).unwrap();
            assert!(!addresses.is_empty() && addresses.iter().all(|at| at.ip().is_loopback()), "{server}");
        }
        assert!(to_listen_on("node7", 7).unwrap().iter().all(|at| at.ip().is_unspecified()));
    }
}
