//! The printed table of a fit, as markup.

use crate::report::tables::fit::{summary_page, term_table};
use crate::results::summary::Summary;

impl Summary {
    /// The table as a fragment of HTML, in which users' text stays text.
    pub fn to_html(&self) -> String {
        summary_page(self).html()
    }

    /// The printed table of coefficients as Markdown.
    pub fn to_markdown(&self) -> String {
        term_table(self, &Vec::from_iter(self.listed_terms())).markdown()
    }
}
