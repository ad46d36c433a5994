package database

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

const (
	// Keys are seldom spread evenly, so a connection that is done early takes another range.
	rangesPerConnection = 4
	minRangeKeys        = 1000
)

// Selection is a Query, or else rows of an inspected Table.
type Selection struct {
	Query string
	Table *Table
	// OwnRows leaves out the rows of tables that inherit from Table.
	OwnRows bool
	// Columns are names or SQL expressions, and empty for all. Where is SQL.
	Columns []string
	Where   string
	Window  Window
	// SplitBy names a column by whose ranges the connections share the rows.
	SplitBy string
}

// Plan is the statements that together give each row of a selection once.
type Plan struct {
	Columns []Column
	// Key has the positions of the primary key's columns, if all are read and they tell the rows apart.
	Key   []int
	Parts []Part
	// Unsplit says why SplitBy could not be used.
	Unsplit string
}

// Part is a statement. Range is its condition on the split column, if it has one.
type Part struct{ Statement, Range string }

// Plan checks a selection against the server. After an error the snapshot can only be closed.
func (s *Snapshot) Plan(ctx context.Context, wanted Selection) (*Plan, error) {
	lease, err := s.Lease(ctx)
	if err != nil {
		return nil, err
	}
	defer lease.release()
	plan := &Plan{Parts: []Part{{Statement: wanted.Query}}}
	if wanted.Table == nil {
		plan.Columns, err = lease.session.describe(ctx, wanted.Query, nil)
	} else {
		err = (&planner{session: lease.session, Selection: wanted}).fill(ctx, plan, len(s.all))
	}
	if err == nil && len(plan.Columns) == 0 {
		err = errors.New("it gives no columns")
	}
	return plan, err
}

type planner struct {
	session
	Selection
	conditions []string
}

func (p *planner) fill(ctx context.Context, plan *Plan, connections int) (err error) {
	if p.Where != "" {
		// The line break ends any comment.
		p.conditions = append(p.conditions, "("+p.Where+"\n)")
	}
	if p.Window.Column != "" {
		name, kind, err := p.typeOf(ctx, p.Window.Column)
		if err != nil {
			return err
		}
		condition, err := p.Window.condition(p.session, name, kind)
		if err != nil {
			return err
		}
		p.conditions = append(p.conditions, condition)
	}
	if len(p.Columns) == 0 || slices.Contains(p.Columns, "*") {
		// MySQL's catalog hides the columns that a login may not read, and the server refuses * for them.
		if _, err := p.describe(ctx, p.statement([]string{"*"}), nil); err != nil {
			return err
		}
	}
	list := p.selectList()
	plan.Key, plan.Parts = p.keyIn(list), []Part{{Statement: p.statement(list)}}
	if plan.Columns, err = p.describe(ctx, plan.Parts[0].Statement, p.Table); err != nil {
		return err
	}
	if len(plan.Columns) != len(list) {
		plan.Key = nil // an expression gave several columns, so the positions are off
	}
	if p.SplitBy == "" {
		return nil
	}
	return p.split(ctx, plan, list, connections)
}

func (p *planner) selectList() (list []string) {
	items := p.Columns
	if len(items) == 0 {
		items = []string{"*"}
	}
	for _, item := range items {
		if column, found := p.Table.Column(item); found {
			list = append(list, p.quote(column.Name))
		} else if item != "*" {
			list = append(list, item)
		} else {
			for _, column := range p.Table.Columns {
				list = append(list, p.quote(column.Name))
			}
		}
	}
	return list
}

func (p *planner) keyIn(list []string) (key []int) {
	for _, name := range p.Table.Key {
		key = append(key, slices.Index(list, p.quote(name)))
	}
	if slices.Contains(key, -1) || p.Table.inherited && !p.OwnRows {
		return nil
	}
	return key
}

func (p *planner) statement(list []string, more ...string) string {
	from := qualified(p, p.Table)
	if p.OwnRows && p.Table.inherited {
		from = "ONLY " + from
	}
	statement := "SELECT " + strings.Join(list, ", ") + " FROM " + from
	if all := slices.Concat(p.conditions, more); len(all) > 0 {
		statement += " WHERE " + strings.Join(all, " AND ")
	}
	return statement
}

// typeOf returns a column's quoted name, and how its values come.
func (p *planner) typeOf(ctx context.Context, name string) (string, Column, error) {
	column, found := p.Table.Column(name)
	if !found {
		return "", Column{}, fmt.Errorf("it has no column %q", name)
	}
	name = p.quote(column.Name)
	described, err := p.describe(ctx, p.statement([]string{name}), p.Table)
	if err != nil {
		return "", Column{}, err
	}
	return name, described[0], nil
}

func (c Column) isInteger() bool {
	return !c.Array && (c.Type == "int" || c.Type == "long" || c.Type == "decimal" && c.Precision > 0 && c.Scale == 0)
}

func (p *planner) split(ctx context.Context, plan *Plan, list []string, connections int) error {
	name, kind, err := p.typeOf(ctx, p.SplitBy)
	switch {
	case err != nil || connections == 1 || p.Table.outsideSnapshots:
		return err
	case !kind.isInteger():
		plan.Unsplit = name + " is not an integer"
		return nil
	}
	ends, err := p.texts(ctx, p.statement([]string{"MIN(" + name + ")", "MAX(" + name + ")"}))
	if err != nil {
		return err
	}
	ranges := cutRanges(name, ends[0][0], ends[0][1], connections*rangesPerConnection)
	if len(ranges) == 0 {
		return nil
	}
	if column, _ := p.Table.Column(p.SplitBy); column.nullable {
		ranges = append(ranges, name+" IS NULL")
	}
	plan.Parts = nil
	for _, condition := range ranges {
		plan.Parts = append(plan.Parts, Part{p.statement(list, condition), condition})
	}
	return nil
}

// cutRanges returns conditions of which each number meets exactly one, or none if the keys are too few to share.
func cutRanges(column, lowest, highest string, most int) (ranges []string) {
	low, hasLow := new(big.Int).SetString(lowest, 10)
	span, hasHigh := new(big.Int).SetString(highest, 10)
	if !hasLow || !hasHigh {
		return nil
	}
	span.Sub(span, low)
	count := int64(most)
	if span.IsInt64() {
		count = min(count, span.Int64()/minRangeKeys)
	}
	if count < 2 {
		return nil
	}
	step, above := span.Div(span, big.NewInt(count)), ""
	for range count - 1 {
		low.Add(low, step)
		ranges = append(ranges, fmt.Sprintf("%s%s < %s", above, column, low))
		above = fmt.Sprintf("%s >= %s AND ", column, low)
	}
	return append(ranges, strings.TrimSuffix(above, " AND "))
}
