//! Function pointers on their way to another process, where every object is loaded at another address.
//!
//! A function travels as its object's name and its offset in it. That needs no dynamic symbol, so static
//! functions work too.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::transmute;

use lpf_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::types::{Spmd, lpf_func_t};

#[derive(Serialize, Deserialize)]
struct Place {
    /// Empty for the program itself.
    object: CString,
    /// The size of the segment, which tells apart most files that only share a name.
    segment_len: usize,
    offset: usize,
}

/// A loaded segment of code.
struct Segment<'a> {
    object: &'a CStr,
    base: usize,
    addresses: std::ops::Range<usize>,
}

/// The first value that `pick` gives for a segment. It runs under the loader's lock.
fn find_segment<T>(pick: impl Fn(Segment) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(Segment) -> bool;
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description of one object, and the visitor from below.
        let (info, is_found, headers, object) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (&*info, &mut *visitor.cast::<Visitor>(), headers, CStr::from_ptr((*info).dlpi_name))
        };
        let mut code = headers
            .iter()
            .filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_X != 0);
        c_int::from(code.any(|header| {
            let (base, start) = (info.dlpi_addr as usize, (info.dlpi_addr + header.p_vaddr) as usize);
            is_found(Segment { object, base, addresses: start..start + header.p_memsz as usize })
        }))
    }
    let mut found = None;
    let mut visitor: Visitor = &mut |segment| {
        found = pick(segment);
        found.is_some()
    };
    // SAFETY: `visit` takes the last argument for this visitor.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    found
}

/// The task of running `spmd` with these `f_symbols`.
pub fn encode(spmd: Spmd, f_symbols: &[lpf_func_t]) -> Result<Vec<u8>> {
    let place = |addr: usize| {
        let place = find_segment(|Segment { object, base, addresses }| {
            let place = || Place { object: object.into(), segment_len: addresses.len(), offset: addr - base };
            addresses.contains(&addr).then(place)
        });
        place.ok_or_else(|| {
            let text = format_args!(
                "{addr:#x} is no function of the program or its libraries, so no other process has it"
            );
            Error::new(ErrorKind::Argument, text)
        })
    };
    let others =
        f_symbols.iter().map(|function| function.map(|function| place(function as usize)).transpose());
    postcard::to_stdvec(&(place(spmd as usize)?, others.collect::<Result<Vec<_>>>()?)).map_err(Error::other)
}

/// This process's addresses for a task from [`encode`].
pub fn decode(task: &[u8]) -> Result<(Spmd, Vec<lpf_func_t>)> {
    let (spmd, others): (Place, Vec<Option<Place>>) = postcard::from_bytes(task).map_err(Error::other)?;
    let spmd = resolve(&spmd)?;
    let others = others.iter().map(|place| place.as_ref().map_or(Ok(0), resolve));
    // SAFETY: each address is 0, or the same function of the same object as the one that was encoded.
    unsafe {
        let others = others.map(|addr| Ok(transmute::<usize, lpf_func_t>(addr?))).collect::<Result<_>>()?;
        Ok((transmute::<usize, Spmd>(spmd), others))
    }
}

fn resolve(place: &Place) -> Result<usize> {
    let failure = |why: &str| {
        let object =
            if place.object.is_empty() { "the program".into() } else { place.object.to_string_lossy() };
        Error::new(
            ErrorKind::Startup,
            format_args!("cannot find a function of {object} on this process: {why}"),
        )
    };
    let base = match find_segment(|segment| (*segment.object == *place.object).then_some(segment.base)) {
        Some(base) => base,
        // The leader loaded it with `dlopen`, in a `main` that this process never ran.
        None => load(&place.object).map_err(|why| failure(&why))?,
    };
    let addr = base.wrapping_add(place.offset);
    let same = find_segment(|Segment { base: found, addresses, .. }| {
        (found == base && addresses.len() == place.segment_len && addresses.contains(&addr)).then_some(addr)
    });
    same.ok_or_else(|| failure("it is another build here"))
}

/// Loads `object` for good, and returns its base address.
fn load(object: &CStr) -> Result<usize, String> {
    // SAFETY: the name is a C string, a call that fails leaves its error, and a link map starts with the base.
    unsafe {
        let object = libc::dlopen(object.as_ptr(), libc::RTLD_LAZY);
        let mut map = std::ptr::null::<usize>();
        if object.is_null() || libc::dlinfo(object, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) != 0 {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
        Ok(*map)
    }
}
