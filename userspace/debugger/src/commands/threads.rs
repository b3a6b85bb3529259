//! The threads: their list, the choice of one, and a command for several.

use acctrace_model::target::{Backtrace, TargetError, Thread};

use super::{
    Answer, CommandError, Outcome, Output, Session,
    output::{ThreadAnswer, ThreadRow, ThreadStack},
    parse::{MISUSED, is_about_one_thread, nothing},
    stacks::{Depth, outside_first_module},
    view::{NEARBY_FRAMES, View},
};

/// With its number in `info threads`.
type Numbered = (usize, Thread);

impl Session {
    pub(super) fn all_backtraces(&mut self, count: &str) -> Answer {
        let (view, depth) = (self.view()?, Depth::parse(count)?);
        let stack = |(number, thread): Numbered| {
            let failed = |error: TargetError| {
                (0, Backtrace { frames: Vec::new(), incomplete: Some(error.to_string()) })
            };
            let (first, backtrace) = view.frames(thread.tid, depth).unwrap_or_else(failed);
            (first, ThreadStack { number, thread, backtrace })
        };
        let stacks = view.numbered_threads().map(stack);
        if let Depth::Innermost(_) = depth {
            return Output::Backtraces { threads: stacks.map(|(_, stack)| stack).collect() }.into();
        }
        let answer = |(first, ThreadStack { number, thread, backtrace })| {
            let value = Some(Output::OuterFrames { first, backtrace });
            ThreadAnswer { number, thread, value, error: None }
        };
        Output::Answers { threads: stacks.map(answer).collect() }.into()
    }

    pub(super) fn info_threads(&mut self, rest: &str) -> Answer {
        let view = nothing(rest).and(Ok(self.view()?))?;
        if view.device.is_some() {
            return self.info_lanes("block");
        }
        Output::Threads { threads: view.numbered_threads().map(|each| view.row(each)).collect() }
            .into()
    }

    pub(super) fn thread(&mut self, wanted: &str) -> Answer {
        if self.is_on_device() && wanted.contains(',') {
            return self.focus(&format!("thread {wanted}"));
        }
        let view = self.view_mut()?;
        let chosen = match wanted {
            "" => view.thread_with(view.tid)?,
            _ => view.find_thread(wanted)?,
        };
        if std::mem::replace(&mut view.tid, chosen.1.tid) != chosen.1.tid {
            (view.frame, view.hidden) = (0, 0);
        }
        if view.device.is_some() {
            return self.current_place(None);
        }
        Output::Thread { thread: view.row(chosen).into() }.into()
    }

    /// One thread's failure does not keep the others from answering.
    pub(super) fn apply(&mut self, arguments: &str) -> Answer {
        let view = self.view()?;
        let (threads, command) = view.leading_threads(arguments)?;
        if !is_about_one_thread(command)? {
            return Err(CommandError::NotForEachThread);
        }
        let chosen = (view.tid, view.frame, view.hidden);
        let mut answers = Vec::new();
        for (number, thread) in threads {
            self.choose(if thread.tid == chosen.0 { chosen } else { (thread.tid, 0, 0) })?;
            let (value, error) = match self.execute(command) {
                Ok(Outcome::Show(output)) => (Some(output), None),
                Ok(_) => (None, None),
                Err(error) => (None, Some(error.to_string())),
            };
            answers.push(ThreadAnswer { number, thread, value, error });
        }
        self.choose(chosen)?;
        match answers.iter().map(|each| each.error.as_ref()).collect::<Option<Vec<_>>>().as_deref()
        {
            Some([first, ..]) => Err(CommandError::InEveryThread((*first).clone())),
            _ => Output::Answers { threads: answers }.into(),
        }
    }

    fn choose(&mut self, choice: (u32, usize, usize)) -> Result<(), TargetError> {
        self.view_mut().map(|view| (view.tid, view.frame, view.hidden) = choice)
    }
}

impl View {
    /// A number from `info threads` wins over a tid of the same value.
    pub(super) fn find_thread(&self, text: &str) -> Result<Numbered, CommandError> {
        let wanted: u32 = text.parse().or(Err(MISUSED))?;
        let by_number = self.numbered_threads().find(|each| each.0 == wanted as usize);
        Ok(by_number.map_or_else(|| self.thread_with(wanted), Ok)?)
    }

    fn thread_with(&self, tid: u32) -> Result<Numbered, TargetError> {
        self.numbered_threads().find(|each| each.1.tid == tid).ok_or(TargetError::NoThread(tid))
    }

    /// `all`, or numbers, tids and ranges of numbers; and what follows them.
    fn leading_threads<'a>(
        &self,
        mut text: &'a str,
    ) -> Result<(Vec<Numbered>, &'a str), CommandError> {
        let mut threads = Vec::new();
        while let Some((word, rest)) = text.split_once(char::is_whitespace) {
            match word.split_once('-') {
                _ if word == "all" => threads.extend(self.numbered_threads()),
                _ if !word.starts_with(|first: char| first.is_ascii_digit()) => break,
                Some((first, last)) => {
                    let range = self.find_thread(first)?.0..=self.find_thread(last)?.0;
                    threads.extend(self.numbered_threads().filter(|each| range.contains(&each.0)));
                }
                None => threads.push(self.find_thread(word)?),
            }
            text = rest.trim_start();
        }
        if threads.is_empty() { Err(MISUSED) } else { Ok((threads, text)) }
    }

    fn numbered_threads(&self) -> impl Iterator<Item = Numbered> + use<> {
        (1..).zip(self.machine.threads())
    }

    fn row(&self, (number, thread): Numbered) -> ThreadRow {
        let frames = self.machine.backtrace(thread.tid, NEARBY_FRAMES).unwrap_or_default().frames;
        let named = || outside_first_module(&frames).find(|frame| frame.function.is_some());
        let caller = frames.iter().find(|frame| frame.is_python()).or_else(named).cloned();
        ThreadRow {
            number,
            current: thread.tid == self.tid,
            thread,
            frame: frames.into_iter().next(),
            caller,
        }
    }
}
