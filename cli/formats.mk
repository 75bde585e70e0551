# The code that protoc-c makes for the pprof export, and the script in the SVG export.

PPROF_CODE := $(BUILD)/cli/formats/pprof.pb-c
OBJECTS += $(PPROF_CODE).o

$(BUILD)/%.pb-c.c $(BUILD)/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(call brief,PROTOC) protoc-c --c_out=$(BUILD) $<

$(PPROF_CODE).o: $(PPROF_CODE).c
	$(call brief,CC) $(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/cli/formats/pprof.o: $(PPROF_CODE).h
$(BUILD)/cli/formats/svg.o: cli/formats/svg.js
$(BUILD)/cli/formats/ctf.o: cli/formats/ctf.tsdl
