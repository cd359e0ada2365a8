//! The call stack of a stopped thread, from the unwind tables that even stripped programs carry.

use std::fmt;
use std::fs::File;
use std::io::IoSliceMut;
use std::ops::{Deref, Range};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use lru::LruCache;
use memmap2::Mmap;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::read_proc;
use crate::process::lru;

/// A stack that is cut off here is taken for runaway recursion.
pub const MAX_FRAMES: usize = 1024;
/// Linkers start a program at a multiple of this.
const LINKER_ALIGNMENT: u64 = 2 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The file name of the executable or library; empty where no code is mapped.
    pub module: SmolStr,
    pub offset: u64,
    /// The offset at which its function starts.
    pub function: u64,
    pub symbol: Option<SmolStr>,
}

impl Frame {
    pub fn is_in_system_library(&self) -> bool {
        ["libc.so", "libc-", "libm.so", "libpthread", "libstdc++", "libgcc_s", "ld-linux"]
            .iter()
            .any(|name| self.module.starts_with(name))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.symbol {
            Some(symbol) => write!(out, "{symbol} ({})", self.module),
            None if self.module.is_empty() => write!(out, "(no code at this address)"),
            None => write!(out, "{}+{:#x}", self.module, self.offset),
        }
    }
}

/// Innermost frame first. Empty if the thread is gone.
pub(super) fn stack(thread: Pid) -> Vec<Frame> {
    let Ok(registers) = nix::sys::ptrace::getregs(thread) else { return Vec::new() };
    let modules = loaded_modules(thread);
    let mut unwinder = UnwinderX86_64::new();
    modules.iter().for_each(|module| unwinder.add_module(module.for_unwinding()));
    let describe =
        |address| modules.iter().find(|module| module.addresses.contains(&address)).map(|module| module.frame(address));
    let mut read_word = |address| read_memory(thread, address, 8).try_into().map(u64::from_le_bytes).map_err(drop);

    let mut frames = Vec::new();
    let (mut pc, mut sp) = (registers.rip, registers.rsp);
    if describe(pc).is_none() {
        // A call through a bad pointer: the return address is still on top of the stack.
        frames.push(Frame { module: SmolStr::default(), offset: 0, function: 0, symbol: None });
        (pc, sp) = (read_word(sp).unwrap_or(1).wrapping_sub(1), sp.wrapping_add(8));
    }
    let mut cache = CacheX86_64::new();
    let mut addresses =
        unwinder.iter_frames(pc, UnwindRegsX86_64::new(pc, sp, registers.rbp), &mut cache, &mut read_word);
    let found = std::iter::from_fn(|| addresses.next().ok().flatten())
        .map_while(|address| describe(address.address_for_lookup()));
    frames.extend(found.take(MAX_FRAMES));
    frames
}

pub(super) fn read_memory(thread: Pid, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let read = process_vm_readv(
        thread,
        &mut [IoSliceMut::new(&mut bytes)],
        &[RemoteIoVec { base: address as usize, len: length }],
    );
    bytes.truncate(read.unwrap_or(0));
    bytes
}

struct Loaded {
    name: SmolStr,
    addresses: Range<u64>,
    image: Arc<Image>,
}

fn loaded_modules(thread: Pid) -> Vec<Loaded> {
    let maps = read_proc(thread, "maps");
    let mut mappings: Vec<(&str, Range<u64>, bool)> = Vec::new();
    for line in maps.lines() {
        let mut fields = line.split(['-', ' ']).map(|field| u64::from_str_radix(field, 16));
        let (Some(Ok(start)), Some(Ok(end)), Some(slash)) = (fields.next(), fields.next(), line.find('/')) else {
            continue;
        };
        let (path, is_code) = (&line[slash..], line[..slash].contains("xp "));
        match mappings.last_mut().filter(|last| last.0 == path) {
            Some((_, addresses, has_code)) => (addresses.end, *has_code) = (end, *has_code || is_code),
            None => mappings.push((path, start..end, is_code)),
        }
    }
    let load = |(path, addresses, _): (&str, _, _)| {
        Some(Loaded { name: path.rsplit('/').next()?.into(), addresses, image: Image::cached(path)? })
    };
    mappings.into_iter().filter(|mapping| mapping.2).filter_map(load).collect()
}

impl Loaded {
    fn for_unwinding(&self) -> Module<Section> {
        Module::new(self.name.to_string(), self.addresses.clone(), self.addresses.start, self.image.sections.clone())
    }

    fn frame(&self, address: u64) -> Frame {
        let first_segment = self.image.sections.base_svma;
        let (functions, linked_at) = (&self.image.functions, address - self.addresses.start + first_segment);
        // conda puts a page of its own in front of a program. Offsets count from where the linker had it start.
        let base = first_segment.next_multiple_of(LINKER_ALIGNMENT);
        let offset = linked_at.saturating_sub(base);
        let nearest = functions[..functions.partition_point(|(range, _)| range.start <= linked_at)].last();
        let symbol = nearest.filter(|(range, _)| range.contains(&linked_at)).map(|(_, name)| demangle(name));
        let function = self.image.function_start(linked_at).map_or(offset, |start| start.saturating_sub(base));
        Frame { module: self.name.clone(), offset, function, symbol }
    }
}

fn demangle(name: &str) -> SmolStr {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).map_or_else(|| name.into(), SmolStr::from)
}

struct Image {
    sections: ExplicitModuleSectionInfo<Section>,
    functions: Vec<(Range<u64>, SmolStr)>,
}

#[derive(Clone, Default)]
struct Section(Option<Arc<Mmap>>, Range<usize>);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().and_then(|file| file.get(self.1.clone())).unwrap_or_default()
    }
}

impl Image {
    fn cached(path: &str) -> Option<Arc<Self>> {
        type Cache = LruCache<(String, SystemTime), Arc<Image>>;
        static IMAGES: LazyLock<Mutex<Cache>> = LazyLock::new(|| Mutex::new(lru(32)));
        let file = File::open(path).ok()?;
        let key = (path.to_owned(), file.metadata().ok()?.modified().ok()?);
        IMAGES.lock().try_get_or_insert(key, || Self::read(&file).map(Arc::new).ok_or(())).ok().cloned()
    }

    fn function_start(&self, address: u64) -> Option<u64> {
        let sections = &self.sections;
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(sections.eh_frame_hdr_svma.as_ref()?.start)
            .set_eh_frame(sections.eh_frame_svma.as_ref()?.start);
        let index = EhFrameHdr::new(sections.eh_frame_hdr.as_ref()?, LittleEndian).parse(&bases, 8).ok()?;
        let entries = EhFrame::new(sections.eh_frame.as_ref()?, LittleEndian);
        Some(
            index.table()?.fde_for_address(&entries, &bases, address, EhFrame::cie_from_offset).ok()?.initial_address(),
        )
    }

    fn read(file: &File) -> Option<Self> {
        // SAFETY: the file is being executed, and linkers replace such files without writing into them.
        let bytes = Arc::new(unsafe { Mmap::map(file) }.ok()?);
        let elf = object::File::parse(&**bytes).ok()?;
        let addresses =
            |name| elf.section_by_name(name).map(|section| section.address()..section.address() + section.size());
        let data = |name| {
            let (start, length) = elf.section_by_name(name)?.file_range()?;
            Some(Section(Some(bytes.clone()), start as usize..(start + length) as usize))
        };
        let sections = ExplicitModuleSectionInfo {
            base_svma: elf.segments().next()?.address(),
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..Default::default()
        };
        let symbols = elf
            .symbols()
            .chain(elf.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut functions: Vec<_> = symbols
            .filter_map(|symbol| Some((symbol.address()..symbol.address() + symbol.size(), symbol.name().ok()?.into())))
            .collect();
        functions.sort_by_key(|(range, _): &(Range<u64>, SmolStr)| range.start);
        Some(Self { sections, functions })
    }
}
