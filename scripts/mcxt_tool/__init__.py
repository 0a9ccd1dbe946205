"""The mcxt command.  Its modules are not a public interface."""
