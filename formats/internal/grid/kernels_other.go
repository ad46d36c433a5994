//go:build !amd64

package grid

// Enabled is false where there are no kernels. Those below refuse everything.
var Enabled = false

func matchJSON([]byte, []literal, *span) int    { return noMatch }
func splitLine([]byte, *span, int, *syntax) int { return 0 }
func plainValues([]byte, []span, []int) int     { return 0 }
func integers([]int64, cells) int               { return 0 }
func doubles([]int64, cells) int                { return 0 }
func booleans([]int64, cells) int               { return 0 }
func texts([]int64, cells, []byte, uint32) int  { return 0 }
