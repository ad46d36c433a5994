package workload

import (
	"math/rand/v2"
	"strconv"
)

// Row is one order: 4 integers, 2 doubles, 1 boolean and 5 strings, 3 of them with few values.
type Row struct {
	ID, CustomerID, Quantity, CreatedMs int64
	Price, Score                        float64
	Paid                                bool
	Status, Region, Channel             string
	Email, Note                         string
}

const (
	firstCreatedMs = 1_760_000_000_000
	noteBytes      = 68
)

var (
	statuses = []string{"created", "paid", "packed", "shipped", "delivered", "returned"}
	regions  = []string{"eu-west", "eu-north", "us-east", "us-west", "ap-south", "ap-east", "sa-east", "af-south"}
	channels = []string{"web", "mobile", "store", "partner"}
	names    = []string{"ada", "bo", "chen", "dara", "emil", "fatima", "goran", "hana", "ivan", "jun", "kofi", "lena"}
	domains  = []string{"example.com", "example.org", "mail.example.net"}
	words    = []string{
		"please", "leave", "the", "parcel", "at", "front", "door", "ring", "twice", "gift", "wrap", "fragile",
		"deliver", "after", "before", "noon", "call", "on", "arrival", "second", "floor", "back", "entrance", "do",
		"not", "bend", "invoice", "company", "address", "neighbour", "weekend", "only", "keep", "cool", "and", "dry",
		"replace", "damaged", "item", "urgent", "thanks", "reception", "desk", "locker", "code", "blue", "large",
	}
)

// makeRow derives a row from its arguments alone, so that a model of millions of rows needs only their versions.
func makeRow(seed uint64, id int64, version uint32) Row {
	var random rand.PCG
	random.Seed(seed+uint64(version)*0x9e3779b97f4a7c15, uint64(id)*0xbf58476d1ce4e5b9)
	below := func(n uint64) int64 { return int64(random.Uint64() % n) }
	pick := func(from []string) string { return from[below(uint64(len(from)))] }

	note := make([]byte, 0, noteBytes+16)
	for len(note) < noteBytes {
		note = append(append(note, pick(words)...), ' ')
	}
	customer := 1 + below(5_000_000)
	return Row{
		ID:         id,
		CustomerID: customer,
		Quantity:   1 + below(20),
		CreatedMs:  firstCreatedMs + id*10 + below(10),
		Price:      float64(below(100_000)) / 100,
		Score:      float64(below(1_000_000)) / 1_000_000,
		Paid:       below(4) > 0,
		Status:     pick(statuses),
		Region:     pick(regions),
		Channel:    pick(channels),
		Email:      pick(names) + "." + strconv.FormatInt(customer, 10) + "@" + pick(domains),
		Note:       string(note[:len(note)-1]),
	}
}

// appendJSON escapes nothing, because makeRow's strings need no escapes.
func (r *Row) appendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"id":`...), r.ID, 10)
	b = strconv.AppendInt(append(b, `,"customer_id":`...), r.CustomerID, 10)
	b = strconv.AppendInt(append(b, `,"quantity":`...), r.Quantity, 10)
	b = strconv.AppendInt(append(b, `,"created_ms":`...), r.CreatedMs, 10)
	b = strconv.AppendFloat(append(b, `,"price":`...), r.Price, 'f', 2, 64)
	b = strconv.AppendFloat(append(b, `,"score":`...), r.Score, 'f', 6, 64)
	b = strconv.AppendBool(append(b, `,"paid":`...), r.Paid)
	b = append(append(b, `,"status":"`...), r.Status...)
	b = append(append(b, `","region":"`...), r.Region...)
	b = append(append(b, `","channel":"`...), r.Channel...)
	b = append(append(b, `","email":"`...), r.Email...)
	b = append(append(b, `","note":"`...), r.Note...)
	return append(b, `"}`...)
}
