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
	// Keys are seldom spread evenly, so there are several ranges for each connection. A connection that finishes
	// early takes another range.
	rangesPerConnection = 4
	// minRangeKeys is the narrowest range that is worth a statement of its own.
	minRangeKeys = 1000
)

// Selection says what to read: a Query, or else some rows and columns of an inspected Table.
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
	// Key has the positions of the primary key's columns. It is nil unless the result has all of those columns, and
	// the key is unique in the result.
	Key   []int
	Parts []Part
	// Unsplit says why SplitBy could not be used.
	Unsplit string
}

// Part is one statement of a plan. Range is its condition on the column SplitBy, and empty if the plan is not split.
type Part struct{ Statement, Range string }

// Plan checks a selection against the server, and returns the statements that read it. After an error the snapshot
// can only be closed.
func (s *Snapshot) Plan(ctx context.Context, wanted Selection) (*Plan, error) {
	lease, err := s.Lease(ctx)
	if err != nil {
		return nil, err
	}
	defer lease.release()
	var plan Plan
	if wanted.Table == nil {
		plan.Parts = []Part{{Statement: wanted.Query}}
		plan.Columns, err = lease.session.describe(ctx, wanted.Query, nil)
	} else {
		planner := &tablePlanner{session: lease.session, Selection: wanted, connections: len(s.all)}
		err = planner.fill(ctx, &plan)
	}
	if err == nil && len(plan.Columns) == 0 {
		err = errors.New("it gives no columns")
	}
	return &plan, err
}

// tablePlanner makes the plan of a Selection that has a Table.
type tablePlanner struct {
	session
	Selection
	connections int
	// conditions are the selection's Where and Window as SQL. Every statement has them.
	conditions []string
}

func (p *tablePlanner) fill(ctx context.Context, plan *Plan) (err error) {
	if err := p.addConditions(ctx); err != nil {
		return err
	}
	if len(p.Columns) == 0 || slices.Contains(p.Columns, "*") {
		// selectList expands * from the catalog, and MySQL's catalog hides the columns that the user may not read.
		// Those columns would silently be missing. A real * makes the server refuse the statement instead.
		if _, err := p.describe(ctx, p.statement([]string{"*"}), nil); err != nil {
			return err
		}
	}
	selectList := p.selectList()
	whole := p.statement(selectList)
	plan.Parts = []Part{{Statement: whole}}
	plan.Columns, err = p.describe(ctx, whole, p.Table)
	if err != nil {
		return err
	}
	// If an expression gives several columns, positions in the list are not those in the result.
	if len(plan.Columns) == len(selectList) {
		plan.Key = p.keyPositions(selectList)
	}
	if p.SplitBy == "" {
		return nil
	}
	return p.split(ctx, plan, selectList)
}

func (p *tablePlanner) addConditions(ctx context.Context) error {
	if p.Where != "" {
		// The line break ends a comment that the user's SQL may end in.
		p.conditions = append(p.conditions, "("+p.Where+"\n)")
	}
	if p.Window.Column == "" {
		return nil
	}
	name, column, err := p.describeColumn(ctx, p.Window.Column)
	if err != nil {
		return err
	}
	condition, err := p.Window.condition(p.session, name, column)
	if err != nil {
		return err
	}
	p.conditions = append(p.conditions, condition)
	return nil
}

// selectList returns the selection's columns as SQL. It quotes names, expands *, and leaves expressions alone.
func (p *tablePlanner) selectList() (list []string) {
	items := p.Columns
	if len(items) == 0 {
		items = []string{"*"}
	}
	for _, item := range items {
		column, isColumn := p.Table.Column(item)
		switch {
		case isColumn:
			list = append(list, p.quote(column.Name))
		case item == "*":
			for _, column := range p.Table.Columns {
				list = append(list, p.quote(column.Name))
			}
		default:
			list = append(list, item)
		}
	}
	return list
}

// keyPositions returns Plan.Key.
func (p *tablePlanner) keyPositions(selectList []string) (positions []int) {
	if p.Table.hasChildren && !p.OwnRows {
		return nil // PostgreSQL does not keep a key unique across a table and its children
	}
	for _, name := range p.Table.Key {
		position := slices.Index(selectList, p.quote(name))
		if position < 0 {
			return nil
		}
		positions = append(positions, position)
	}
	return positions
}

func (p *tablePlanner) statement(selectList []string, moreConditions ...string) string {
	from := qualified(p, p.Table)
	if p.OwnRows && p.Table.hasChildren {
		from = "ONLY " + from
	}
	statement := "SELECT " + strings.Join(selectList, ", ") + " FROM " + from
	if conditions := slices.Concat(p.conditions, moreConditions); len(conditions) > 0 {
		statement += " WHERE " + strings.Join(conditions, " AND ")
	}
	return statement
}

// describeColumn returns the quoted name and the description of one of the table's columns.
func (p *tablePlanner) describeColumn(ctx context.Context, name string) (string, Column, error) {
	column, found := p.Table.Column(name)
	if !found {
		return "", Column{}, fmt.Errorf("it has no column %q", name)
	}
	quoted := p.quote(column.Name)
	described, err := p.describe(ctx, p.statement([]string{quoted}), p.Table)
	if err != nil {
		return "", Column{}, err
	}
	return quoted, described[0], nil
}

func (c Column) isInteger() bool {
	return !c.Array && (c.Type == "int" || c.Type == "long" || (c.Type == "decimal" && c.Precision > 0 && c.Scale == 0))
}

// split replaces the plan's one statement by one for each range of SplitBy, if that is possible and worthwhile.
func (p *tablePlanner) split(ctx context.Context, plan *Plan, selectList []string) error {
	name, described, err := p.describeColumn(ctx, p.SplitBy)
	if err != nil {
		return err
	}
	if p.connections == 1 || p.Table.outsideSnapshots {
		return nil
	}
	if !described.isInteger() {
		plan.Unsplit = name + " is not an integer"
		return nil
	}
	result, err := p.queryStrings(ctx, p.statement([]string{"MIN(" + name + ")", "MAX(" + name + ")"}))
	if err != nil {
		return err
	}
	lowest, highest := result[0][0], result[0][1]
	ranges := cutRanges(name, lowest, highest, p.connections*rangesPerConnection)
	if len(ranges) == 0 {
		return nil
	}
	if column, _ := p.Table.Column(p.SplitBy); column.nullable {
		ranges = append(ranges, name+" IS NULL")
	}
	plan.Parts = nil
	for _, condition := range ranges {
		plan.Parts = append(plan.Parts, Part{Statement: p.statement(selectList, condition), Range: condition})
	}
	return nil
}

// cutRanges returns conditions such that every number meets exactly one. The first and the last are open-ended.
// It returns none if there are no keys, or too few to be worth splitting.
func cutRanges(column, lowest, highest string, maxRanges int) []string {
	low, hasLow := new(big.Int).SetString(lowest, 10)
	high, hasHigh := new(big.Int).SetString(highest, 10)
	if !hasLow || !hasHigh {
		return nil
	}
	span := new(big.Int).Sub(high, low)
	count := int64(maxRanges)
	if span.IsInt64() {
		count = min(count, span.Int64()/minRangeKeys)
	}
	if count < 2 {
		return nil
	}
	step := new(big.Int).Div(span, big.NewInt(count))
	start := new(big.Int).Add(low, step)
	ranges := []string{fmt.Sprintf("%s < %s", column, start)}
	for range count - 2 {
		end := new(big.Int).Add(start, step)
		ranges = append(ranges, fmt.Sprintf("%s >= %s AND %s < %s", column, start, column, end))
		start = end
	}
	return append(ranges, fmt.Sprintf("%s >= %s", column, start))
}
