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
struct Segment {
    object: CString,
    base: usize,
    addresses: std::ops::Range<usize>,
}

fn code_segments() -> Vec<Segment> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _size: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description of one object, and the vector from below.
        let (info, found, headers, object) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (&*info, &mut *found.cast::<Vec<Segment>>(), headers, CStr::from_ptr((*info).dlpi_name))
        };
        for header in
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_X != 0)
        {
            let (base, start) = (info.dlpi_addr as usize, (info.dlpi_addr + header.p_vaddr) as usize);
            found.push(Segment {
                object: object.to_owned(),
                base,
                addresses: start..start + header.p_memsz as usize,
            });
        }
        0
    }
    let mut found = Vec::new();
    // SAFETY: `note` takes the last argument for this vector.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut found).cast()) };
    found
}

/// The task of running `spmd` with these `f_symbols`.
pub fn encode(spmd: Spmd, f_symbols: &[lpf_func_t]) -> Result<Vec<u8>> {
    let segments = code_segments();
    let place = |addr: usize| {
        let Some(segment) = segments.iter().find(|segment| segment.addresses.contains(&addr)) else {
            let text = format_args!(
                "{addr:#x} is no function of the program or its libraries, so no other process has it"
            );
            return Err(Error::new(ErrorKind::Argument, text));
        };
        Ok(Place {
            object: segment.object.clone(),
            segment_len: segment.addresses.len(),
            offset: addr - segment.base,
        })
    };
    let others =
        f_symbols.iter().map(|function| function.map(|function| place(function as usize)).transpose());
    postcard::to_stdvec(&(place(spmd as usize)?, others.collect::<Result<Vec<_>>>()?)).map_err(Error::other)
}

/// This process's addresses for a task from [`encode`].
pub fn decode(task: &[u8]) -> Result<(Spmd, Vec<lpf_func_t>)> {
    let (spmd, others): (Place, Vec<Option<Place>>) = postcard::from_bytes(task).map_err(Error::other)?;
    let mut segments = code_segments();
    let spmd = resolve(&spmd, &mut segments)?;
    let others =
        others.iter().map(|place| place.as_ref().map_or(Ok(0), |place| resolve(place, &mut segments)));
    // SAFETY: each address is 0, or the same function of the same object as the one that was encoded.
    unsafe {
        let others = others.map(|addr| Ok(transmute::<usize, lpf_func_t>(addr?))).collect::<Result<_>>()?;
        Ok((transmute::<usize, Spmd>(spmd), others))
    }
}

fn resolve(place: &Place, segments: &mut Vec<Segment>) -> Result<usize> {
    let failure = |why: &str| {
        let object =
            if place.object.is_empty() { "the program".into() } else { place.object.to_string_lossy() };
        Error::new(
            ErrorKind::Startup,
            format_args!("cannot find a function of {object} on this process: {why}"),
        )
    };
    let mut base = segments.iter().find(|segment| segment.object == place.object).map(|segment| segment.base);
    if base.is_none() {
        // The leader loaded it with `dlopen`, in a `main` that this process never ran.
        // SAFETY: the name is a C string. A link map starts with its object's base address, and the
        // object is never unloaded.
        unsafe {
            let object = libc::dlopen(place.object.as_ptr(), libc::RTLD_LAZY);
            let mut map = std::ptr::null::<usize>();
            if object.is_null() || libc::dlinfo(object, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) != 0 {
                return Err(failure(&CStr::from_ptr(libc::dlerror()).to_string_lossy()));
            }
            base = Some(*map);
        }
        *segments = code_segments();
    }
    let same = |segment: &&Segment| {
        Some(segment.base) == base
            && segment.addresses.len() == place.segment_len
            && segment.addresses.contains(&segment.base.wrapping_add(place.offset))
    };
    let segment = segments.iter().find(same).ok_or_else(|| failure("it is another build here"))?;
    Ok(segment.base + place.offset)
}
