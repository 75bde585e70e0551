$(BUILD)/tui/terminal.o: $(BUILD)/terminfo/a/alloctrace-fallback

$(BUILD)/terminfo/a/alloctrace-fallback: tui/fallback.ti
	@mkdir -p $(@D)
	$(call brief,TIC) tic -x -o $(BUILD)/terminfo $<
