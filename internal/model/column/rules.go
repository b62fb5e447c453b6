package column

// Rules say which cells are gaps, beyond those that always are. A model stores them, so they hold wherever its rows come from.
type Rules struct {
	// Missing lists further words and numbers that mean a missing value.
	Missing []string `json:"missing,omitempty"`
	// NotMissing lists words, such as NA, that are a level or a label like any other.
	NotMissing []string `json:"not_missing,omitempty"`
}
