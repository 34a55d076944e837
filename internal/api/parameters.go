package api

import "strings"

// Output has the parameters that choose between JSON and CSV.
type Output struct {
	Format string `query:"format" enum:"json,csv" doc:"By default as the Accept header asks, or else JSON"`
	BOM    bool   `query:"bom" doc:"Start CSV with a byte order mark, without which Excel does not read it as UTF-8"`
	Accept string `header:"Accept" hidden:"true"`
}

// WantsCSV reports whether the answer is to be CSV.
func (o Output) WantsCSV() bool {
	return o.Format == "csv" || o.Format == "" && strings.HasPrefix(o.Accept, "text/csv")
}

// Sharing has the parameter with which callers that poll share the cost of an answer.
type Sharing struct {
	Shared bool `query:"shared" doc:"Allow an answer from what the node read for another caller in the last few seconds"`
}

// A Question has the parameters that all queries over a time range share.
type Question struct {
	Output
	From string `query:"from" doc:"RFC 3339, or how long ago, such as 15m or 7d. By default 5 minutes before to; for gaps and presence, a day"`
	To   string `query:"to" doc:"Like from, and not included. By default now"`
}

// A List has the parameters of a query whose result comes in pages.
type List struct {
	Question
	Limit  int    `query:"limit" minimum:"1" maximum:"10000" default:"100" doc:"Rows on a page"`
	Cursor string `query:"cursor" doc:"The next of the page before. It also fixes the range"`
}

// A Ranking is a list that can be sorted.
type Ranking struct {
	List
	Sort  string `query:"sort" doc:"A measure, or name. Ties go by pass, and then by name. By default block; for apps and machines, name"`
	Order string `query:"order" enum:"asc,desc" doc:"By default desc for a measure, and asc for name"`
}
