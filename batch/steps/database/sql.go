package database

import (
	"strings"

	"lakefeed/batch/script"
	"lakefeed/connectors/database"
)

// userSQL is SQL from a script, in fragments that are either the script's own text or the value of a ${parameter}.
// How the values are escaped depends on the server, so it is rendered only after connecting.
type userSQL []database.Fragment

func readSQL(v script.Value) (sql userSQL) {
	for _, fragment := range v.Fragments() {
		sql = append(sql, database.Fragment(fragment))
	}
	return sql
}

func readSQLList(v script.Value) (list []userSQL) {
	for _, item := range v.Items() {
		list = append(list, readSQL(item))
	}
	return list
}

// render returns the SQL for a server, or "" if it is nothing but spaces.
func (sql userSQL) render(dialect database.Dialect) (string, error) {
	rendered, err := dialect.Join(sql)
	if strings.TrimSpace(rendered) == "" {
		return "", err
	}
	return rendered, err
}

func renderAll(list []userSQL, dialect database.Dialect) (texts []string, err error) {
	for _, sql := range list {
		rendered, err := sql.render(dialect)
		if err != nil {
			return nil, err
		}
		texts = append(texts, rendered)
	}
	return texts, nil
}
