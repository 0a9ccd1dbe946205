/*
 * service FORMS
 *
 * Answers each line of its input, "VERB DOCUMENT [ARGUMENT]", with a line, on whichever thread is
 * free.  FORMS is the output of gen.py.
 */

/* The linters read this file on machines without qpdf too. */
#if __has_include(<qpdf/QPDF.hh>)
#define POINTERHOLDER_TRANSITION 4
#include <qpdf/QPDF.hh>
#include <qpdf/QPDFAcroFormDocumentHelper.hh>
#include <qpdf/QPDFPageDocumentHelper.hh>
#include <qpdf/QPDFWriter.hh>

#include <array>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>
#include <unordered_map>

namespace
{

constexpr int THREADS = 4;

struct Document {
    std::string file; /* qpdf reads from it for as long as the document is open */
    QPDF pdf;
    std::unique_ptr<QPDFAcroFormDocumentHelper> form;
    std::vector<std::string> page_texts;
};

class TextExtractor : public QPDFObjectHandle::TokenFilter
{
  public:
    std::string text;

    void handleToken(const QPDFTokenizer::Token &token) override
    {
        if (token.getType() == QPDFTokenizer::tt_string)
            text.append(token.getValue()).push_back('\n');
    }
};

class Service
{
  public:
    explicit Service(const char *forms_path) : path(forms_path)
    {
        std::ifstream forms(path);
        for (std::streamsize length = 0; forms >> length; forms.seekg(length, std::ios::cur))
            extents.emplace_back(forms.ignore().tellg(), length);
    }

    void work()
    {
        for (std::string request; next(request);) {
            std::string reply = answer(request);
            std::lock_guard<std::mutex> guard(output_lock);
            std::cout << reply << std::endl;
        }
    }

  private:
    const char *path;
    std::vector<std::pair<std::streamoff, std::streamsize>> extents;
    std::mutex input_lock, output_lock, tables_lock;
    std::unordered_map<std::string, std::shared_ptr<Document>> documents;
    std::map<std::string, std::vector<std::string>> audit_trails; /* outlive their documents */

    bool next(std::string &request)
    {
        std::lock_guard<std::mutex> guard(input_lock);
        return static_cast<bool>(std::getline(std::cin, request));
    }

    std::string answer(const std::string &request)
    {
        std::string verb, id, argument;
        std::istringstream words(request);
        std::getline(words >> verb >> id >> std::ws, argument);

        std::shared_ptr<Document> document;
        if (verb == "open") {
            document = std::make_shared<Document>();
        } else {
            std::lock_guard<std::mutex> guard(tables_lock);
            document = documents.at(id);
        }
        size_t result = verb == "open"   ? open(*document, std::stoul(argument))
                        : verb == "fill" ? fill(*document, argument)
                        : verb == "sign" ? sign(*document)
                                         : 0;
        std::string reply = request + ": " + std::to_string(result);

        std::lock_guard<std::mutex> guard(tables_lock);
        audit_trails[id].push_back(reply);
        if (verb == "open")
            documents.emplace(id, document);
        else if (verb != "fill")
            documents.erase(id);
        return reply;
    }

    /* Returns the length of the text, which is kept for the viewer's search. */
    size_t open(Document &document, size_t number) const
    {
        auto [offset, length] = extents.at(number % extents.size());
        document.file.resize(length);
        std::ifstream(path).seekg(offset).read(document.file.data(), length);
        document.pdf.processMemoryFile("form", document.file.data(), document.file.size());
        document.form = std::make_unique<QPDFAcroFormDocumentHelper>(document.pdf);
        size_t total = 0;
        for (auto &page : QPDFPageDocumentHelper(document.pdf).getAllPages()) {
            TextExtractor extractor;
            page.filterContents(&extractor);
            total += extractor.text.size();
            document.page_texts.push_back(std::move(extractor.text));
        }
        return total;
    }

    /* Returns the number of fields. */
    static size_t fill(Document &document, const std::string &value)
    {
        auto fields = document.form->getFormFields();
        for (auto &field : fields)
            field.setV(field.getFullyQualifiedName() + " " + value);
        document.form->generateAppearancesIfNeeded();
        return fields.size();
    }

    /* Returns a hash of the finished file, in which the fields are part of the pages. */
    static size_t sign(Document &document)
    {
        QPDFPageDocumentHelper(document.pdf).flattenAnnotations();
        QPDFWriter writer(document.pdf);
        writer.setOutputMemory();
        writer.setStaticID(true);
        writer.write();
        auto file = writer.getBufferSharedPointer();
        return std::hash<std::string_view>()(
            {reinterpret_cast<const char *>(file->getBuffer()), file->getSize()});
    }
};

} // namespace

int main(int argc, char **argv)
{
    if (argc != 2) {
        std::cerr << "usage: service FORMS\n";
        return 2;
    }
    std::cin.tie(nullptr); /* or a reader would flush the output without its lock */
    Service service(argv[1]);
    std::array<std::thread, THREADS> workers;
    for (auto &worker : workers)
        worker = std::thread(&Service::work, &service);
    for (auto &worker : workers)
        worker.join();
}
#endif
