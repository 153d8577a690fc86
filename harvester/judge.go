package harvester

// JudgeFormat sets ISO, Compressed and Evidence from the image object's labels, the URL and the display name.
func (i *Image) JudgeFormat(labels map[string]string) { i.judgeFormat(labels[labelImageType]) }
