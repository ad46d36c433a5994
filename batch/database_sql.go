package batch

import (
	"strings"

	"lakefeed/batch/script"
	"lakefeed/connectors/database"
)

// userSQL is SQL from a script. How its parameters are escaped is known only once the server is.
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

// spell gives "" for SQL of nothing but spaces.
func (sql userSQL) spell(dialect database.Dialect) (string, error) {
	text, err := dialect.Join(sql)
	if strings.TrimSpace(text) == "" {
		return "", err
	}
	return text, err
}

func spellSQLList(list []userSQL, dialect database.Dialect) (texts []string, err error) {
	for _, sql := range list {
		text, err := sql.spell(dialect)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
