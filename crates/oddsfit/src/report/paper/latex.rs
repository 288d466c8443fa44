//! The table as a LaTeX document.

use super::layout::{Layout, Line};
use crate::output::table::without_controls;

/// The Greek letters from α, as the mathematical fonts have them. pdfLaTeX's text fonts have none.
const GREEK: [&str; 25] = [
    "alpha",
    "beta",
    "gamma",
    "delta",
    "varepsilon",
    "zeta",
    "eta",
    "theta",
    "iota",
    "kappa",
    "lambda",
    "mu",
    "nu",
    "xi",
    "mathit{o}",
    "pi",
    "rho",
    "varsigma",
    "sigma",
    "tau",
    "upsilon",
    "varphi",
    "chi",
    "psi",
    "omega",
];

/// Users' text as LaTeX that prints just that text.
fn escaped(text: &str) -> String {
    let literal = |c: char| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => r"\textbackslash{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '`' => r"\textasciigrave{}".into(),
        '"' => r"\textquotedbl{}".into(),
        // These would be read as arguments of the `\\` before them, or joined into one dash.
        '[' | ']' | '*' | '-' => format!("{{{c}}}"),
        '≥' => r"$\geq$".into(),
        '≤' => r"$\leq$".into(),
        '≠' => r"$\neq$".into(),
        '≈' => r"$\approx$".into(),
        '−' => "$-$".into(),
        '∞' => r"$\infty$".into(),
        'Δ' => r"$\Delta$".into(),
        'α'..='ω' => format!("$\\{}$", GREEK[c as usize - 'α' as usize]),
        _ => c.into(),
    };
    without_controls(text).chars().map(literal).collect()
}

/// The packages that the scripts of `text` need.
fn script_packages(text: &str) -> &'static str {
    let has = |ranges: &[std::ops::RangeInclusive<char>]| {
        text.chars().any(|c| ranges.iter().any(|own| own.contains(&c)))
    };
    match () {
        () if has(&['가'..='힣', 'ㄱ'..='ㆎ']) => "\\usepackage{kotex}\n",
        () if has(&['\u{3040}'..='\u{30ff}', '\u{3400}'..='\u{9fff}']) => {
            "% Chinese and Japanese need XeLaTeX.\n\\usepackage{xeCJK}\n"
        }
        () => "",
    }
}

impl Layout {
    pub fn latex(&self) -> String {
        let heading = |(column, own): (usize, &[String; 2])| match own {
            [name, measure] if name.is_empty() || column == 0 => escaped(measure),
            [name, measure] => format!("\\shortstack{{{}\\\\{}}}", escaped(name), escaped(measure)),
        };
        let header = Vec::from_iter(self.header.iter().enumerate().map(heading)).join(" & ");
        let line = |(index, own): (usize, &Line)| {
            let cells = Vec::from_iter(own.cells.iter().map(|cell| escaped(cell))).join(" & ");
            let is_heading =
                self.lines.get(index + 1).is_some_and(|next| next.is_indented && !own.is_indented);
            format!(
                "{}{cells} \\\\{}\n",
                if own.is_indented { "\\quad " } else { "" },
                if is_heading { "*" } else { "" }
            )
        };
        let widths = self.widths();
        // Digits are half an em wide, and the labels get what the figures leave, up to their own width.
        let figures = widths[1..].iter().sum::<usize>() as f64 * 0.5;
        let labels = format!("\\dimexpr\\linewidth-{figures:.1}em\\relax");
        let body = format!(
            r"\begin{{longtable}}{{@{{}}>{{\raggedright\arraybackslash}}p{{{labels}}}{columns}@{{}}}}
\caption{{{title}}} \\
\toprule
{header} \\
\midrule
\endfirsthead
\toprule
{header} \\
\midrule
\endhead
\bottomrule
\endfoot
{lines}\end{{longtable}}
\vspace{{-\LTpost}}\vspace{{4pt}}
{{\footnotesize\noindent {notes}\par}}",
            columns = "c".repeat(self.header.len() - 1),
            title = escaped(&self.title),
            lines = self.lines.iter().enumerate().map(line).collect::<String>(),
            notes =
                Vec::from_iter(self.notes.iter().map(|own| escaped(own))).join("\\par\\noindent\n"),
        );
        format!(
            r"\documentclass{{article}}
\usepackage[a4paper,margin=2cm{orientation}]{{geometry}}
\usepackage{{array,booktabs,iftex,longtable}}
\ifPDFTeX\usepackage[T1]{{fontenc}}\usepackage{{lmodern}}\fi
{packages}\renewcommand{{\tablename}}{{Table}}
\pagestyle{{empty}}
\begin{{document}}
% In a paper, the part from here needs the packages array, booktabs and longtable.
\begingroup\small\setlength{{\LTcapwidth}}{{\linewidth}}\setlength{{\LTleft}}{{0pt}}\setlength{{\tabcolsep}}{{0.5em}}
{body}
\endgroup
\end{{document}}
",
            orientation = if self.is_landscape() { ",landscape" } else { "" },
            packages = script_packages(&body),
        )
    }
}
