package metric

import (
	"cmp"
	"slices"
)

// An Adder sums one app's blocks over its machines. The zero value is ready to
// use. It is not safe for concurrent use.
type Adder struct {
	// Only, if not nil, are the resources to sum, ascending.
	Only []Resource

	rowIndex map[Resource]int
	rows     []summedRow
	// These are what visitors see. As local variables they would be allocated for each block.
	row, all Row
	summary  Summary
}

type summedRow struct {
	resource Resource
	seconds  [WindowSeconds]Summary
}

// Sum sorts the blocks, and visits the summary of each resource and Unix second
// that has a sample, AllResources included. A resource's seconds ascend. The
// summary is valid only during the call.
func (a *Adder) Sum(blocks []Block, visit func(Resource, int64, *Summary)) error {
	withAll := a.Only == nil || slices.Contains(a.Only, AllResources)
	return a.eachWindow(blocks, func(blocks []Block) error {
		if len(blocks) == 1 {
			return a.sumOne(&blocks[0], withAll, visit)
		}
		return a.sumMany(blocks, withAll, visit)
	})
}

// Total sorts the blocks, and merges their seconds from <= s < to into each resource's total. It is much faster than
// merging what Sum visits. It leaves out InboundTotal and AllResources, and asks only for totals that get a sample.
func (a *Adder) Total(blocks []Block, from, to int64, totalOf func(Resource) *Summary) error {
	return a.eachWindow(blocks, func(blocks []Block) error {
		if len(blocks) > 1 {
			return a.sumMany(blocks, false, func(resource Resource, second int64, s *Summary) {
				if resource != InboundTotal && from <= second && second < to {
					totalOf(resource).Merge(s)
				}
			})
		}
		machine, start := blocks[0].Series.Machine, blocks[0].Window.Start()
		return readRows(blocks[0].Rows, a.Only, &a.row, func(row *Row) {
			var total *Summary
			for second := max(from, start); second < min(to, start+WindowSeconds) && row.Resource != InboundTotal; second++ {
				if sample := &row.Seconds[second-start]; sample.Lines != 0 {
					if total == nil {
						total = totalOf(row.Resource)
					}
					total.mergeAlone(machine, second, sample)
				}
			}
		})
	})
}

func (a *Adder) eachWindow(blocks []Block, sum func([]Block) error) error {
	slices.SortFunc(blocks, func(x, y Block) int { return cmp.Compare(x.Window, y.Window) })
	a.rowIndex, a.rows = nil, a.rows[:0]
	for len(blocks) > 0 {
		count := 1
		for count < len(blocks) && blocks[count].Window == blocks[0].Window {
			count++
		}
		if err := sum(blocks[:count]); err != nil {
			return err
		}
		blocks = blocks[count:]
	}
	return nil
}

// sumOne handles a window with one block. It needs no table, since that machine's samples are already the sums.
func (a *Adder) sumOne(block *Block, withAll bool, visit func(Resource, int64, *Summary)) error {
	machine, start := block.Series.Machine, block.Window.Start()
	summary := &a.summary
	summary.Busiest, summary.Demand.Busiest = machine, machine
	return a.read(block, withAll, func(row *Row) {
		for second := range row.Seconds {
			if sample := &row.Seconds[second]; sample.Lines != 0 {
				summary.Values = *sample
				summary.Seal()
				summary.MachinePeak, summary.Demand.Machine, summary.Demand.At = summary.Peak, summary.Demand.App, start+int64(second)
				visit(row.Resource, start+int64(second), summary)
			}
		}
	})
}

func (a *Adder) sumMany(blocks []Block, withAll bool, visit func(Resource, int64, *Summary)) error {
	for i := range blocks {
		if err := a.read(&blocks[i], withAll, func(row *Row) { a.add(blocks[i].Series.Machine, row) }); err != nil {
			return err
		}
	}
	for index := range a.rows {
		row := &a.rows[index]
		for second := range row.seconds {
			if summary := &row.seconds[second]; summary.Lines != 0 {
				summary.Seal()
				summary.Demand.At = blocks[0].Window.Start() + int64(second)
				visit(row.resource, summary.Demand.At, summary)
				*summary = Summary{}
			}
		}
	}
	return nil
}

// read visits the block's wanted rows, and then, if withAll is set, the sum of all its resources.
func (a *Adder) read(block *Block, withAll bool, visit func(*Row)) error {
	if !withAll {
		return readRows(block.Rows, a.Only, &a.row, visit)
	}
	all := &a.all
	*all = Row{Resource: AllResources}
	err := readRows(block.Rows, nil, &a.row, func(row *Row) {
		if a.Only == nil || slices.Contains(a.Only, row.Resource) {
			visit(row)
		}
		for second := range row.Seconds {
			if row.Seconds[second].Lines != 0 && row.Resource != InboundTotal {
				all.Seconds[second].Add(row.Seconds[second])
			}
		}
	})
	visit(all)
	return err
}

func (a *Adder) add(machine uint32, row *Row) {
	index, known := a.rowIndex[row.Resource]
	if !known {
		if a.rowIndex == nil {
			a.rowIndex = map[Resource]int{}
		}
		index, a.rowIndex[row.Resource] = len(a.rows), len(a.rows)
		a.rows = append(a.rows, summedRow{resource: row.Resource})
	}
	for second := range row.Seconds {
		if sample := &row.Seconds[second]; sample.Lines != 0 {
			a.rows[index].seconds[second].AddMachine(machine, sample)
		}
	}
}
