//! Two stopped programs, for the parsers whose input is about one.

use std::{cell::Cell, fs, path::Path, process::Command, sync::OnceLock};

use acctrace_debugger::commands::Session;
use acctrace_saved::{OpenOptions, Opened};
use acctrace_symbols::ModuleCache;
use acctrace_tests::{
    Workshop,
    device_code::{output_of, source},
};

use crate::scratch;

#[derive(Debug, Clone, Copy)]
pub enum Subject {
    C,
    Cpp,
}

pub struct Files {
    pub program: Vec<u8>,
    pub core: Vec<u8>,
}

thread_local! {
    static CACHE: ModuleCache = ModuleCache::default();
    static IS_INSTALLED: [Cell<bool>; 2] = Default::default();
}

impl Subject {
    pub fn files(self) -> &'static Files {
        static FILES: [OnceLock<Files>; 2] = [const { OnceLock::new() }; 2];
        FILES[self as usize].get_or_init(|| self.build())
    }

    fn build(self) -> Files {
        let (workshop, sources) = (Workshop::default(), |name| source(&format!("values/{name}")));
        let run = |tool: &str, arguments: &[&str]| {
            let mut tool = Command::new(tool);
            tool.env_clear().env("PATH", "/usr/bin:/bin").current_dir(workshop.path(""));
            output_of(tool.args(arguments))
        };
        match self {
            Self::C => {
                run("gcc", &["-shared", "-fPIC", "-o", "plugin.so", &sources("plugin.c")]);
                run("gcc", &["-g", "-O1", &sources("plain.c"), &sources("library.c")])
            }
            Self::Cpp => run("g++", &["-g", &sources("classes.cpp")]),
        };
        run("gdb", &["-nx", "-batch", "-ex=break stop_here", "-ex=run", "-ex=gcore core", "a.out"]);
        let [program, core] = ["a.out", "core"].map(|name| fs::read(workshop.path(name)).unwrap());
        Files { program, core }
    }

    /// They find its program, in the thread's folder beside its core.
    pub(crate) fn options(self) -> OpenOptions {
        if !IS_INSTALLED.with(|all| all[self as usize].replace(true)) {
            scratch::file(&format!("{self:?}"), &self.files().program);
            scratch::file(&format!("{self:?}.core"), &self.files().core);
        }
        let mut options = scratch::as_root();
        options.program = Some(scratch::path(&format!("{self:?}")));
        options
    }

    /// Opens a snapshot or a core that may be of this program.
    pub(crate) fn open_file(self, path: &Path) -> Option<Opened> {
        let options = self.options();
        CACHE.with(|cache| acctrace_saved::open(path, &options, cache)).ok()
    }

    pub fn open(self) -> Opened {
        self.open_file(&scratch::path(&format!("{self:?}.core"))).unwrap()
    }

    pub fn session(self) -> Session {
        Session::saved(self.open())
    }

    /// The commands that the tier `values` asks of it.
    pub(crate) fn questions(self) -> Vec<String> {
        let table = ["values/plain.txt", "values/classes.txt"][self as usize];
        let table = fs::read_to_string(source(table)).unwrap();
        let lines = table.lines().filter(|line| !line.starts_with(['#', '[']));
        lines.filter_map(|line| Some(line.split(" => ").next()?.into())).collect()
    }
}
